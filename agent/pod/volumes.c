/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/volumes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "policy/sizing.h"
#include "volume/mount.h"
#include "volume/ownership.h"
#include "volume/storage.h"

#define LOCAL_LOCK_FILE "/run/keelet/local-volumes.lock"

#define PLUGIN_PREFIX "kubernetes.io~"
#define PLUGIN_EMPTY_DIR PLUGIN_PREFIX "empty-dir"
#define PLUGIN_LOCAL PLUGIN_PREFIX "local-volume"
#define PLUGIN_NFS PLUGIN_PREFIX "nfs"

static const char *const plugin_names[VOLUME_UNSUPPORTED + 1] = {
        [VOLUME_EMPTY_DIR] = PLUGIN_EMPTY_DIR,          [VOLUME_CONFIG_MAP] = PLUGIN_PREFIX "configmap",
        [VOLUME_SECRET] = PLUGIN_PREFIX "secret",       [VOLUME_DOWNWARD_API] = PLUGIN_PREFIX "downward-api",
        [VOLUME_PROJECTED] = PLUGIN_PREFIX "projected",
};

static char *plugin_path(Arena *arena, const PodRecord *record, const char *plugin, const char *name) {
        return arena_printf(arena, "%s/volumes/%s/%s", record->directory, plugin, name);
}

char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume) {
        return plugin_path(arena, record, plugin_names[volume->type] ?: PLUGIN_PREFIX "unsupported",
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

static bool is_on_huge_pages(const Volume *volume) {
        return volume->type == VOLUME_EMPTY_DIR && startswith(strempty(volume->medium), "HugePages");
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

static int mount_tmpfs(const char *path, int64_t bytes) {
        char options[64];

        /* Linux has this option since 6.4. */
        (void) TEXT_FORMAT(options, "size=%" PRIi64 ",noswap", bytes);
        if (mount("tmpfs", path, "tmpfs", 0, options) == 0)
                return 0;

        (void) TEXT_FORMAT(options, "size=%" PRIi64, bytes);
        return mount("tmpfs", path, "tmpfs", 0, options) < 0 ? negative_errno() : 0;
}

static int mount_huge_pages(const PodSpec *spec, const VolumeSetup *setup, Error *error) {
        char options[64];
        int64_t bytes;
        int r;

        r = volume_page_bytes(spec, setup->volume, &bytes, error);
        if (r < 0)
                return r;

        (void) TEXT_FORMAT(options, "pagesize=%" PRIi64, bytes);
        if (mount("nodev", setup->place.path, "hugetlbfs", 0, options) < 0)
                return error_set(error, negative_errno(), "cannot mount a hugetlbfs on %s: %m",
                                 setup->place.path);
        return 0;
}

static int mark_ready(const char *directory, const char *mark) {
        _cleanup_close_ int fd = -EBADF;
        int r = directory_make(directory, 0750);

        if (r < 0)
                return r;
        fd = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
        return fd < 0 ? negative_errno() : 0;
}

/* The mark is the kubelet's. One that takes over and finds none resets the files' groups and modes. */
static int prepare_own_directory(Arena *arena, const PodRecord *record, const VolumeSetup *setup,
                                 Error *error) {
        const Volume *volume = setup->volume;
        const OptionalInt *group = &record->spec->fs_group;
        const char *path = setup->place.path;
        const char *marks = arena_printf(arena, "%s/plugins/" PLUGIN_EMPTY_DIR "/%s%s", record->directory,
                                         volume_has_content(volume) ? "wrapped_" : "", volume->name);
        const char *mark = arena_printf(arena, "%s/ready", strempty(marks));
        bool holds_secrets = volume_has_content(volume) && volume->type != VOLUME_CONFIG_MAP;
        bool lacks_mount = (holds_secrets || volume_is_in_memory(volume) || is_on_huge_pages(volume)) &&
                           !mount_exists(path);
        int r;

        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (!lacks_mount && access(mark, F_OK) == 0 && access(path, F_OK) == 0)
                return 0;

        (void) unlink(mark);
        r = directory_make(path, 0777);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", path);

        if (lacks_mount && is_on_huge_pages(volume))
                r = mount_huge_pages(record->spec, setup, error);
        else if (lacks_mount && (r = mount_tmpfs(path, setup->memory_bytes)) < 0)
                error_format(error, r, "cannot mount a tmpfs on %s: %m", path);
        if (r < 0)
                return r;

        r = group->set ? ownership_give_directory(path, (gid_t) group->value) : 0;
        if (r < 0)
                return error_set(error, r, "cannot give %s to the fsGroup: %m", path);

        /* On a full disk, the pod matters more than the mark. */
        (void) mark_ready(marks, mark);
        return 0;
}

/* Returns 1 if any pod has the directory mounted, or 0. */
static int find_local_user(Arena *arena, const PodRecord *record, const Storage *storage) {
        const char *pods = arena_printf(arena, "%s/..", record->directory);
        _cleanup_(names_done) Names uids = {};
        int r = pods ? directory_list(pods, &uids) : -ENOMEM;

        if (r < 0)
                return r;

        FOREACH_ITEM(uid, uids) {
                const char *binds = arena_printf(arena, "%s/%s/volumes/" PLUGIN_LOCAL, pods, *uid);
                _cleanup_(names_done) Names names = {};

                r = binds ? directory_list(binds, &names) : -ENOMEM;
                if (r < 0 && r != -ENOTDIR)
                        return r;

                FOREACH_ITEM(name, names) {
                        const char *target = arena_printf(arena, "%s/%s", binds, *name);

                        if (!target)
                                return -ENOMEM;
                        if (local_is_mounted_on(storage, target))
                                return 1;
                }
        }
        return 0;
}

static int give_to_fs_group(const PodSpec *spec, const char *path, Error *error) {
        gid_t group = (gid_t) spec->fs_group.value;
        int r, refusal;

        if (spec->fs_group_on_root_mismatch && ownership_is_given(path, group))
                return 0;

        r = ownership_give_tree(path, group, &refusal);
        if (r < 0)
                return error_set(error, r, "cannot give %s to the fsGroup: %s", path,
                                 r == -ELOOP ? "its directories are nested too deeply" : strerror(-r));
        if (refusal < 0)
                log_warning_errno(
                        refusal,
                        "Cannot give all of %s to the fsGroup of pod %s/%s, which may be unable to write there: %m",
                        path, spec->metadata.namespace, spec->metadata.name);
        return 0;
}

/* Files change hands only while no pod has them. That comes before the bind, which so stands for both. A pod
 * without an fsGroup takes the lock too, or it could start in the middle of another's walk. */
static int prepare_local(Arena *arena, const PodRecord *record, const VolumeSetup *setup, Error *error) {
        const VolumePlace *place = &setup->place;
        const Storage *storage = &place->storage;
        _cleanup_close_ int lock_fd = -EBADF;
        int r;

        if (mount_exists(place->path))
                return local_mount(storage, place->path, place->read_only, error);

        r = local_check(storage, error);
        if (r < 0)
                return r;
        lock_fd = local_lock(storage, LOCAL_LOCK_FILE);
        if (lock_fd < 0)
                return error_set(error, lock_fd, "cannot lock %s in " LOCAL_LOCK_FILE ": %m", storage->path);

        if (record->spec->fs_group.set && !place->read_only && !setup->is_in_use) {
                r = find_local_user(arena, record, storage);
                if (r < 0)
                        return error_set(error, r, "cannot tell whether another pod uses %s: %m",
                                         storage->path);
                r = r > 0 ? 0 : give_to_fs_group(record->spec, storage->path, error);
                if (r < 0)
                        return r;
        }
        return local_mount(storage, place->path, place->read_only, error);
}

static int prepare_volume(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        const VolumePlace *place = &setup->place;
        int r;

        switch (place->storage.type) {
        case STORAGE_HOST_PATH:
                /* Running containers have what they were given, whatever has its name by now. */
                r = host_path_prepare(&place->storage, error);
                return setup->is_in_use ? 0 : r;
        case STORAGE_LOCAL:
                return prepare_local(&arena, record, setup, error);
        case STORAGE_NFS:
                return nfs_mount(&place->storage, place->path, place->read_only, error);
        case STORAGE_NONE:
                break;
        }
        return prepare_own_directory(&arena, record, setup, error);
}

int volumes_prepare(const PodRecord *record, const VolumeSetups *setups, Error *error) {
        int r;

        /* This mode is all that keeps the host's users out of the world-writable volumes below. */
        r = directory_make(record->directory, 0750);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", record->directory);

        FOREACH_ITEM(setup, *setups) {
                Error cause;

                r = prepare_volume(record, setup, &cause);
                if (r < 0)
                        return error_set(error, r, "volume \"%s\": %s", setup->volume->name, cause.message);
        }
        return 0;
}

typedef int Unmounter(const char *path, Error *error);

/* Unmounts what is exactly this many levels down. Only agents make those levels, so none is a link. */
static int unmount_below(const char *parent, const char *name, unsigned levels, Unmounter *unmount,
                         Error *error) {
        _cleanup_free_ char *path = text_printf("%s/%s", parent, name);
        _cleanup_(names_done) Names names = {};
        int r;

        if (!path)
                return error_set(error, -ENOMEM, "%m");
        if (levels == 0)
                return unmount(path, error);

        r = directory_list(path, &names);
        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", path);

        for (size_t i = 0; i < names.count && r >= 0; i++)
                r = unmount_below(path, names.items[i], levels - 1, unmount, error);
        return r;
}

static int unmount_in_memory(const char *path, Error *error) {
        const char *name = strrchr(path, '/') + 1;
        _cleanup_free_ char *subpaths = NULL;

        if (!mount_exists(path))
                return 0;
        subpaths = text_printf("%.*s../../volume-subpaths", (int) (name - path), path);
        if (!subpaths)
                return error_set(error, -ENOMEM, "%m");
        return unmount_below(subpaths, name, 2, mount_detach, error) ?: mount_detach(path, error);
}

/* Goes by what is on disk, because a pod that the kubelet started may have mounts that its spec here lacks.
 */
int volumes_unmount(const PodRecord *record, Error *error) {
        _cleanup_free_ char *volumes = text_printf("%s/volumes", record->directory);
        int r = volumes ? 0 : error_set(error, -ENOMEM, "%m");

        for (size_t i = 0; i < ELEMENTSOF(plugin_names) && r >= 0; i++)
                if (plugin_names[i])
                        r = unmount_below(volumes, plugin_names[i], 1, unmount_in_memory, error);
        return r;
}

/* A kubelet mounts a block device once for the node, and binds that. Without the bind, nothing would tell of
 * the device. */
static int unmount_local(const char *path, Error *error) {
        const char *name = strrchr(path, '/') + 1;
        _cleanup_free_ char *device =
                text_printf("%.*s../../../../plugins/kubernetes.io/local-volume/mounts/%s",
                            (int) (name - path), path, name);

        if (!device)
                return error_set(error, -ENOMEM, "%m");
        return mount_exists(device) ? 0 : mount_detach(path, error);
}

/* Only the kinds that keelet mounts: any other has more to it than a mount. The subpaths go first, so that
 * none is the last mount of an NFS volume. A removal stops at a mount too, but only after it has deleted
 * what a CSI driver needs to undo that. */
static int unmount_all(const PodRecord *record, Error *error) {
        _cleanup_free_ char *foreign = NULL;
        int r;

        r = unmount_below(record->directory, "volume-subpaths", 3, mount_detach, error)
                    ?: volumes_unmount(record, error)
                    ?: unmount_below(record->directory, "volumes/" PLUGIN_LOCAL, 1, unmount_local, error)
                    ?: unmount_below(record->directory, "volumes/" PLUGIN_NFS, 1, nfs_unmount, error);
        if (r < 0)
                return r;

        r = mount_find_below(record->directory, &foreign);
        if (r > 0)
                return error_set(error, -EXDEV,
                                 "cannot remove the pod's volumes while %s is mounted; unmount it", foreign);
        return r < 0 ? error_set(error, r, "cannot look for mounts below %s: %m", record->directory) : 0;
}

static int remove_tree(const char *path, Error *error) {
        int r = directory_remove(path);

        if (r == -EXDEV)
                return error_set(error, r,
                                 "cannot remove %s: something is still mounted below it; unmount that",
                                 path);
        return r < 0 ? error_set(error, r, "cannot remove %s: %m", path) : 0;
}

int volumes_remove(const PodRecord *record, Error *error) {
        _cleanup_(names_done) Names names = {};
        int r;

        r = unmount_all(record, error);
        if (r < 0)
                return r;

        r = directory_list(record->directory, &names);
        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", record->directory);

        for (size_t i = 0; i < names.count && r >= 0; i++) {
                _cleanup_free_ char *path = text_printf("%s/%s", record->directory, names.items[i]);

                if (!streq(names.items[i], "containers"))
                        r = path ? remove_tree(path, error) : error_set(error, -ENOMEM, "%m");
        }
        return r;
}

int pod_directory_remove(const PodRecord *record, Error *error) {
        return unmount_all(record, error) ?: remove_tree(record->directory, error);
}
