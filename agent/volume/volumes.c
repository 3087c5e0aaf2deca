/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/volumes.h"

#include "base/text.h"
#include "cgroup/sizing.h"
#include "volume/storage.h"

const char *const volume_plugin_names[VOLUME_UNSUPPORTED + 1] = {
        [VOLUME_EMPTY_DIR] = PLUGIN_EMPTY_DIR,          [VOLUME_CONFIG_MAP] = PLUGIN_PREFIX "configmap",
        [VOLUME_SECRET] = PLUGIN_PREFIX "secret",       [VOLUME_DOWNWARD_API] = PLUGIN_PREFIX "downward-api",
        [VOLUME_PROJECTED] = PLUGIN_PREFIX "projected",
};

static char *plugin_path(Arena *arena, const PodRecord *record, const char *plugin, const char *name) {
        return arena_printf(arena, "%s/volumes/%s/%s", record->directory, plugin, name);
}

char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume) {
        return plugin_path(arena, record, volume_plugin_names[volume->type] ?: PLUGIN_PREFIX "unsupported",
                           volume->name);
}

bool container_mounts_volume(const ContainerSpec *container, const Volume *volume) {
        FOREACH_ITEM(mount, container->mounts)
                if (streq(mount->name, volume->name))
                        return true;
        return false;
}

bool volume_is_essential(const PodSpec *spec, const Volume *volume) {
        FOREACH_ITEM(container, spec->all_containers)
                if (container->kind != CONTAINER_EPHEMERAL && container_mounts_volume(container, volume))
                        return true;
        return false;
}

void container_reset_volumes(const PodSpec *spec, ContainerState *container) {
        container->lacks_volumes = false;
        FOREACH_ITEM(volume, spec->volumes)
                if (container_mounts_volume(container->spec, volume) && !volume_is_essential(spec, volume))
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
                *ret = storage_of_volume(volume);
                return 0;
        }
        return bound ? persistent_volume_decode(arena, bound, ret, error)
                     : error_set(error, -ENOENT, "the claim of volume \"%s\" has not been read yet",
                                 volume->name);
}

int volume_locate(Arena *arena, const PodRecord *record, const Volume *volume, VolumePlace *ret,
                  Error *error) {
        VolumePlace place = {};
        const Storage *storage = &place.storage;
        int r;

        r = find_storage(arena, record, volume, &place.storage, error);
        if (r < 0)
                return r;

        place.name = arena_strdup(arena, storage->name ?: volume->name);
        place.read_only = volume_has_content(volume) || volume->read_only || storage->read_only;
        place.is_managed =
                storage->type == STORAGE_NONE || (storage->type == STORAGE_LOCAL && !place.read_only);
        if (storage->type == STORAGE_NONE)
                place.path = volume_host_path(arena, record, volume);
        else if (storage->type == STORAGE_HOST_PATH)
                place.path = arena_strdup(arena, storage->path);
        else
                place.path =
                        plugin_path(arena, record, storage->type == STORAGE_NFS ? PLUGIN_NFS : PLUGIN_LOCAL,
                                    storage->name);

        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        *ret = place;
        return 0;
}

OptionalInt volume_group(Arena *arena, const PodRecord *record, const Volume *volume) {
        Storage storage = {};

        (void) find_storage(arena, record, volume, &storage, &(Error){});
        return storage.group;
}

static int add_setup(VolumeSetups *setups, const VolumeSetup *setup, Error *error) {
        FOREACH_ITEM(earlier, *setups) {
                if (setup->place.storage.type == STORAGE_HOST_PATH ||
                    !streq(earlier->place.path, setup->place.path) ||
                    earlier->place.storage.type == STORAGE_HOST_PATH)
                        continue;
                if (earlier->volume->type != setup->volume->type)
                        return error_set(
                                error, -EEXIST,
                                "nfs volume \"%s\" has the name of a claim's PersistentVolume; rename it",
                                setup->place.name);

                /* Two volumes with one claim share a mount, which must serve the one that writes. */
                earlier->place.read_only = earlier->place.read_only && setup->place.read_only;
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
                                      .memory_bytes = memory_volume_bytes(spec, volume, config, machine),
                                      .is_in_use = volume_is_in_use(pod, volume) };
                int r;

                if (!volume_is_wanted(pod, added, volume))
                        continue;
                r = volume_locate(arena, record, volume, &setup.place, error)
                            ?: add_setup(&setups, &setup, error);
                if (r < 0)
                        return r;
        }

        *ret = setups;
        return 0;
}

/* *found is 0 while there is none, and -1 once there are several. A wanted size of 0 matches any. */
static void find_page_size(const Resources *resources, int64_t wanted, int64_t *found) {
        FOREACH_ITEM(request, resources->bounds[BOUND_REQUEST]) {
                int64_t bytes = resource_hugepage_bytes(request->name);

                if (bytes > 0 && (wanted == 0 || bytes == wanted))
                        *found = *found == 0 || *found == bytes ? bytes : -1;
        }
}

int volume_page_bytes(const PodSpec *spec, const Volume *volume, int64_t *ret, Error *error) {
        const char *size = startswith(volume->medium, "HugePages-");
        int64_t found = 0;
        Quantity wanted = {};

        if (size ? quantity_parse(size, &wanted) < 0 || wanted.nanos <= 0
                 : !streq(volume->medium, "HugePages"))
                return error_set(error, -EINVAL, "medium %s names no page size; write it like HugePages-2Mi",
                                 volume->medium);

        find_page_size(&spec->resources, quantity_to_units(wanted), &found);
        FOREACH_ITEM(container, spec->containers)
                find_page_size(&container->resources, quantity_to_units(wanted), &found);

        if (found < 0)
                return error_set(
                        error, -EINVAL,
                        "the pod requests huge pages of several sizes; name one in the medium, like HugePages-2Mi");
        if (found == 0)
                return error_set(
                        error, -EINVAL,
                        "its medium is %s, but the pod requests no such pages; add them to its resources",
                        volume->medium);
        *ret = found;
        return 0;
}
