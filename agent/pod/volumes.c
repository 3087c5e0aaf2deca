/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/volumes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

static const char *const plugin_names[] = {
        [VOLUME_EMPTY_DIR] = "empty-dir", [VOLUME_CONFIG_MAP] = "configmap",
        [VOLUME_SECRET] = "secret",       [VOLUME_DOWNWARD_API] = "downward-api",
        [VOLUME_PROJECTED] = "projected", [VOLUME_UNSUPPORTED] = "unsupported",
};

char *volume_host_path(Arena *arena, const PodRecord *record, const Volume *volume) {
        if (volume->type == VOLUME_HOST_PATH)
                return arena_strdup(arena, volume->host_path);

        return arena_printf(arena, "%s/volumes/kubernetes.io~%s/%s", record->directory,
                            plugin_names[volume->type], volume->name);
}

int volume_locate(Arena *arena, const PodRecord *record, const Volume *volume, VolumePlace *ret,
                  Error *error) {
        *ret = (VolumePlace){
                .name = arena_strdup(arena, volume->name),
                .path = volume_host_path(arena, record, volume),
                .read_only = volume_has_content(volume),
                .is_managed = volume->type != VOLUME_HOST_PATH,
        };
        return arena->exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}

static int mount_tmpfs(const char *path, int64_t bytes, bool holds_secrets) {
        char options[64];

        /* Linux has this option since 6.4. */
        (void) TEXT_FORMAT(options, "size=%" PRIi64 ",noswap", bytes);
        if (holds_secrets && mount("tmpfs", path, "tmpfs", 0, options) == 0)
                return 0;

        (void) TEXT_FORMAT(options, "size=%" PRIi64, bytes);
        return mount("tmpfs", path, "tmpfs", 0, options) < 0 ? negative_errno() : 0;
}

static int give_to_group(const char *path, gid_t group) {
        struct stat st;

        if (stat(path, &st) < 0)
                return negative_errno();
        if (st.st_gid == group && (st.st_mode & S_ISGID))
                return 0;
        return chown(path, (uid_t) -1, group) < 0 || chmod(path, (st.st_mode & ALLPERMS) | S_ISGID) < 0
                       ? negative_errno()
                       : 0;
}

static int prepare_own_directory(const PodSpec *spec, const Volume *volume, const char *path,
                                 int64_t memory_bytes, Error *error) {
        bool holds_secrets = volume_has_content(volume) && volume->type != VOLUME_CONFIG_MAP;
        int r;

        r = directory_make(path, 0777);
        if (r < 0)
                return error_set(error, r, "volume \"%s\": cannot create %s: %m", volume->name, path);

        if ((holds_secrets || volume_is_in_memory(volume)) && !path_is_mount_point(path))
                r = mount_tmpfs(path, memory_bytes, holds_secrets);
        if (r < 0)
                return error_set(error, r, "volume \"%s\": cannot mount a tmpfs on %s: %m", volume->name,
                                 path);

        r = spec->fs_group.set ? give_to_group(path, (gid_t) spec->fs_group.value) : 0;
        return r < 0 ? error_set(error, r, "volume \"%s\": cannot give %s to the fsGroup: %m", volume->name,
                                 path)
                     : 0;
}

static int create_host_path(const Volume *volume) {
        _cleanup_close_ int fd = -EBADF;

        if (volume->host_path_type == HOST_PATH_DIRECTORY_OR_CREATE)
                return directory_make(volume->host_path, 0755);
        if (volume->host_path_type != HOST_PATH_FILE_OR_CREATE)
                return -ENOENT;

        fd = open(volume->host_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        return fd < 0 ? negative_errno() : 0;
}

static int prepare_host_path(const Volume *volume, Error *error) {
        static const mode_t formats[] = {
                [HOST_PATH_DIRECTORY_OR_CREATE] = S_IFDIR,
                [HOST_PATH_DIRECTORY] = S_IFDIR,
                [HOST_PATH_FILE_OR_CREATE] = S_IFREG,
                [HOST_PATH_FILE] = S_IFREG,
                [HOST_PATH_SOCKET] = S_IFSOCK,
                [HOST_PATH_CHAR_DEVICE] = S_IFCHR,
                [HOST_PATH_BLOCK_DEVICE] = S_IFBLK,
        };
        const char *type = host_path_type_names[volume->host_path_type];
        struct stat st;
        int r = 0;

        if (volume->host_path_type == HOST_PATH_UNCHECKED)
                return 0;

        if (stat(volume->host_path, &st) < 0)
                r = errno == ENOENT ? create_host_path(volume) : negative_errno();
        else if ((st.st_mode & S_IFMT) != formats[volume->host_path_type])
                return error_set(error, -EINVAL, "volume \"%s\": hostPath %s is not of type %s",
                                 volume->name, volume->host_path, type);

        return r < 0 ? error_set(error, r, "volume \"%s\": hostPath %s of type %s: %m", volume->name,
                                 volume->host_path, type)
                     : 0;
}

int volumes_prepare(const PodRecord *record, const int64_t *memory_bytes, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        int r;

        /* This mode is all that keeps the host's users out of the world-writable volumes below. */
        r = directory_make(record->directory, 0750);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", record->directory);

        for (size_t i = 0; i < record->spec->volumes.count && r >= 0; i++) {
                const Volume *volume = &record->spec->volumes.items[i];
                const char *path = volume_host_path(&arena, record, volume);

                if (!path)
                        return error_set(error, -ENOMEM, "%m");
                r = volume->type == VOLUME_HOST_PATH
                            ? prepare_host_path(volume, error)
                            : prepare_own_directory(record->spec, volume, path, memory_bytes[i], error);
        }
        return r;
}

/* Unmounts what is exactly this many levels down. Only agents make those levels, so none is a symbolic link.
 */
static int unmount_below(const char *path, unsigned levels, Error *error) {
        _cleanup_(names_done) Names names = {};
        int r;

        if (levels == 0) {
                while (path_is_mount_point(path))
                        if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
                                return error_set(error, -errno, "cannot unmount %s: %m", path);
                return 0;
        }

        r = directory_list(path, &names);
        if (r < 0)
                return error_set(error, r, "cannot list %s: %m", path);

        for (size_t i = 0; i < names.count && r >= 0; i++) {
                _cleanup_free_ char *below = text_printf("%s/%s", path, names.items[i]);

                r = below ? unmount_below(below, levels - 1, error) : error_set(error, -ENOMEM, "%m");
        }
        return r;
}

/* Goes by what is on disk, because a pod that the kubelet started may have mounts that its spec here lacks.
 */
int volumes_unmount(const PodRecord *record, Error *error) {
        _cleanup_free_ char *subpaths = text_printf("%s/volume-subpaths", record->directory),
                            *volumes = text_printf("%s/volumes", record->directory);

        if (!subpaths || !volumes)
                return error_set(error, -ENOMEM, "%m");
        return unmount_below(subpaths, 3, error) ?: unmount_below(volumes, 2, error);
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

        r = volumes_unmount(record, error);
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
        return volumes_unmount(record, error) ?: remove_tree(record->directory, error);
}
