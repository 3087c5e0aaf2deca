/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "volume/setup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "keelet/control.h"
#include "volume/mount.h"
#include "volume/ownership.h"
#include "volume/storage.h"

#define LOCAL_LOCK_FILE KEELET_RUNTIME_DIR "/local-volumes.lock"

static bool is_on_huge_pages(const Volume *volume) {
        return volume->type == VOLUME_EMPTY_DIR && startswith(strempty(volume->medium), "HugePages");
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

        switch (place->storage.type) {
        case STORAGE_HOST_PATH:
                /* Running containers have what they were given, whatever has its name by now. */
                return setup->is_in_use ? 0 : host_path_prepare(&place->storage, error);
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
