/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/volumes.h"

#include "base/file.h"
#include "cgroup/sizing.h"
#include "volume/csi-paths.h"
#include "volume/empty-dir.h"
#include "volume/host-path.h"
#include "volume/hung-mount.h"
#include "volume/local.h"
#include "volume/mount.h"
#include "volume/nfs.h"

/* The runtime mounts an image volume; see container-mounts.c. */
static const VolumeOps image_ops = { .read_only = true };

/* agent/csi unmounts the iSCSI and Fibre Channel volumes that it knows. tear_down is for a pod's mount whose
 * device mount has gone, so that nothing tells which volume it is. */
static const VolumeOps scsi_ops = { .selinux_relabel = true,
                                    .check = volume_check_responsive,
                                    .tear_down = mount_detach };

const VolumeKind volume_kinds[] = {
        { &empty_dir_ops, PLUGIN_EMPTY_DIR, .volume_type = VOLUME_EMPTY_DIR },
        { &projected_ops, PLUGIN_PREFIX "configmap", .volume_type = VOLUME_CONFIG_MAP },
        { &projected_ops, PLUGIN_PREFIX "secret", .volume_type = VOLUME_SECRET },
        { &projected_ops, PLUGIN_PREFIX "downward-api", .volume_type = VOLUME_DOWNWARD_API },
        { &projected_ops, PLUGIN_PREFIX "projected", .volume_type = VOLUME_PROJECTED },
        { &image_ops, PLUGIN_PREFIX "image", .volume_type = VOLUME_IMAGE },
        { &host_path_ops, PLUGIN_PREFIX "host-path", .storage_type = STORAGE_HOST_PATH },
        { &local_ops, PLUGIN_LOCAL, .storage_type = STORAGE_LOCAL },
        { &nfs_ops, PLUGIN_PREFIX "nfs", .storage_type = STORAGE_NFS },
        { &csi_ops, PLUGIN_CSI, .storage_type = STORAGE_CSI },
        { &scsi_ops, PLUGIN_ISCSI, .storage_type = STORAGE_ISCSI },
        { &scsi_ops, PLUGIN_FC, .storage_type = STORAGE_FC },
        {},
};

static const VolumeKind *find_kind(const Volume *volume, StorageType storage_type) {
        static const VolumeKind unsupported = { &empty_dir_ops, PLUGIN_PREFIX "unsupported" };

        for (const VolumeKind *kind = volume_kinds; kind->ops; kind++)
                if (kind->storage_type == storage_type &&
                    (storage_type != STORAGE_NONE || kind->volume_type == volume->type))
                        return kind;
        return &unsupported;
}

static char *plugin_path(Arena *arena, const PodRecord *record, const VolumeKind *kind, const char *name) {
        return arena_printf(arena, "%s/volumes/%s/%s", record->directory, kind->plugin, name);
}

static const char *container_source(Arena *arena, const PodRecord *record, const VolumeKind *kind,
                                    const Storage *storage, const char *name) {
        if (kind->ops->uses_storage_path)
                return storage->path;
        if (storage->is_block)
                return arena_printf(arena, "%s/volumeDevices/%s/%s", record->directory, kind->plugin, name);
        if (storage->type == STORAGE_CSI)
                return arena_printf(arena, "%s" CSI_TARGET, plugin_path(arena, record, kind, name) ?: "");
        return plugin_path(arena, record, kind, name);
}

const char *volume_location_name(const PodRecord *record, const Volume *volume) {
        if (volume->type != VOLUME_CLAIM)
                return volume->name;
        return json_get_string(json_object_get(json_object_get(record->claims, volume->name), "metadata"),
                               "name");
}

char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume) {
        return plugin_path(arena, record, find_kind(volume, STORAGE_NONE), volume->name);
}

bool container_mounts_volume(const ContainerSpec *container, const Volume *volume) {
        FOREACH_ITEM(mount, container->mounts)
                if (streq(mount->name, volume->name))
                        return true;
        FOREACH_ITEM(device, container->devices)
                if (streq(device->name, volume->name))
                        return true;
        return false;
}

bool volume_is_required(const PodSpec *spec, const Volume *volume) {
        FOREACH_ITEM(container, spec->all_containers)
                if (container->kind != CONTAINER_EPHEMERAL && container_mounts_volume(container, volume))
                        return true;
        return false;
}

void container_await_volumes(const PodSpec *spec, ContainerState *container) {
        container->lacks_volumes = false;
        FOREACH_ITEM(volume, spec->volumes)
                if (container_mounts_volume(container->spec, volume) && !volume_is_required(spec, volume))
                        container->lacks_volumes = true;
        container->lacks_content = container->lacks_volumes;
}

bool volume_is_wanted(const PodState *pod, const ContainerState *added, const Volume *volume) {
        FOREACH_ITEM(container, pod->containers)
                if ((!container->lacks_volumes || container == added) &&
                    container_mounts_volume(container->spec, volume))
                        return true;
        return false;
}

bool volume_is_in_use(const PodState *pod, const Volume *volume) {
        FOREACH_ITEM(container, pod->containers)
                if (container->current.state != RUN_NONE && container_mounts_volume(container->spec, volume))
                        return pod->sandbox.state == RUN_RUNNING;
        return false;
}

static int find_storage(Arena *arena, const PodRecord *record, const Volume *volume, Storage *ret,
                        Error *error) {
        const json_t *bound = json_object_get(record->claims, volume->name);

        if (volume->type != VOLUME_CLAIM) {
                *ret = storage_of_volume(arena, volume, record->spec->metadata.namespace);
                return 0;
        }
        return bound ? persistent_volume_decode(arena, bound, ret, error)
                     : error_set(error, -ENOENT, "the claim of volume \"%s\" has not been read yet",
                                 volume->name);
}

int volume_locate(Arena *arena, const PodRecord *record, const Volume *volume, VolumeLocation *ret,
                  Error *error) {
        Storage storage = {};
        int r = find_storage(arena, record, volume, &storage, error);

        if (r < 0)
                return r;

        const VolumeKind *kind = find_kind(volume, storage.type);
        const char *name = storage.name ?: volume->name;
        bool read_only = volume->read_only || storage.read_only;

        *ret = (VolumeLocation){
                .ops = kind->ops,
                .plugin = kind->plugin,
                .name = arena_strdup(arena, name),
                .path = container_source(arena, record, kind, &storage, name),
                .state_directory = arena_printf(arena, "%s/plugins/%s/%s", record->directory, kind->plugin,
                                                volume->name),
                .read_only = read_only || kind->ops->read_only,
                .selinux_relabel = !read_only && kind->ops->selinux_relabel,
                .storage = storage,
        };
        return arena->exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}

OptionalInt volume_group(Arena *arena, const PodRecord *record, const Volume *volume) {
        Storage storage = {};

        (void) find_storage(arena, record, volume, &storage, &(Error){});
        return storage.group;
}

/* A kind that mounts nothing has no mount to share. agent/csi tells a pod's volumes apart by name alone. */
static bool locations_collide(const VolumeLocation *a, const VolumeLocation *b) {
        return streq(a->name, b->name) &&
               ((a->ops == b->ops && a->plugin == b->plugin && !a->ops->uses_storage_path) ||
                (storage_is_staged(&a->storage) && storage_is_staged(&b->storage)));
}

static int add_setup(VolumeSetups *setups, const VolumeSetup *setup, Error *error) {
        FOREACH_ITEM(earlier, *setups) {
                if (!locations_collide(&earlier->location, &setup->location))
                        continue;
                if (earlier->volume->type != setup->volume->type)
                        return error_set(
                                error, -EEXIST,
                                "volume \"%s\" has the name of a claim's PersistentVolume; rename it",
                                setup->location.name);

                /* Two volumes with the same claim share a mount, which is writable if either volume is. */
                earlier->location.read_only = earlier->location.read_only && setup->location.read_only;
                earlier->is_in_use = earlier->is_in_use || setup->is_in_use;
                return 0;
        }

        setups->items[setups->count++] = *setup;
        return 0;
}

int volumes_plan(Arena *arena, const PodRecord *record, const PodState *pod, const ContainerState *added,
                 const Config *config, const Machine *machine, VolumeSetups *ret, Error *error) {
        const PodSpec *spec = record->spec;
        VolumeSetups setups = { .items = arena_new(arena, VolumeSetup, spec->volumes.count) };

        if (!setups.items)
                return error_set(error, -ENOMEM, "%m");

        FOREACH_ITEM(volume, spec->volumes) {
                VolumeSetup setup = { volume,
                                      .tmpfs_bytes = memory_volume_bytes(spec, volume, config, machine),
                                      .is_in_use = volume_is_in_use(pod, volume) };
                int r;

                if (!volume_is_wanted(pod, added, volume))
                        continue;
                r = volume_locate(arena, record, volume, &setup.location, error)
                            ?: add_setup(&setups, &setup, error);
                if (r < 0)
                        return r;
        }

        *ret = setups;
        return 0;
}

int volumes_set_up(const PodRecord *record, const VolumeSetups *setups, Error *error) {
        /* Only this mode keeps the host's users out of the world-writable volumes below. */
        int r = directory_make(record->directory, 0750);
        Error cause;

        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", record->directory);

        FOREACH_ITEM(setup, *setups) {
                usec_t began = clock_monotonic();

                if (!setup->location.ops->set_up)
                        continue;
                r = setup->location.ops->set_up(record, setup, &cause);
                setup->was_tried = true;
                setup->has_failed = r < 0;
                setup->duration = clock_monotonic() - began;
                if (r < 0)
                        return error_set(error, r, "volume \"%s\": %s", setup->volume->name, cause.message);
        }
        return 0;
}
