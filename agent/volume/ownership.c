/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/ownership.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/work.h"

#define FILE_BITS 0660
#define DIRECTORY_BITS (S_ISGID | 0770)

/* Each level holds a directory open, and a workload chooses how many there are. */
#define DEPTH_MAX 256

static int stat_fd(int fd, struct statx *ret) {
        return statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MODE | STATX_GID, ret) < 0 ? negative_errno()
                                                                                          : 0;
}

static mode_t wanted_mode(const struct statx *file) {
        return (file->stx_mode & ALLPERMS) | (S_ISDIR(file->stx_mode) ? DIRECTORY_BITS : FILE_BITS);
}

static bool has_ownership(const struct statx *file, gid_t group) {
        return file->stx_gid == group && (file->stx_mode & ALLPERMS) == wanted_mode(file);
}

/* Works on a descriptor, since a container can replace a name with a symbolic link between two calls. */
static int set_ownership(int fd, const struct statx *file, gid_t group) {
        if (has_ownership(file, group))
                return 0;
        if (fchownat(fd, "", (uid_t) -1, group, AT_EMPTY_PATH) < 0)
                return negative_errno();
        if (S_ISLNK(file->stx_mode))
                return 0;

        /* This also restores the set-id bits that a change of owner clears. fchmod() takes no O_PATH. */
        return chmod(FILE_PATH("/proc/self/fd/%i", fd), wanted_mode(file)) < 0 ? negative_errno() : 0;
}

static int open_top(const char *path, struct statx *ret) {
        _cleanup_close_ int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

        return (fd < 0 ? negative_errno() : stat_fd(fd, ret)) ?: TAKE_FD(fd);
}

int ownership_set_directory(const char *path, gid_t group) {
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);

        return fd < 0 ? fd : set_ownership(fd, &top, group);
}

bool ownership_is_set(const char *path, gid_t group) {
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);

        return fd >= 0 && has_ownership(&top, group);
}

typedef struct Walk {
        gid_t group;
        int first_error; /* of the first file that could not be changed */
} Walk;

static void walk_visit(Walk *walk, int fd, const struct statx *file) {
        int r = set_ownership(fd, file, walk->group);

        if (r < 0 && r != -ENOENT && walk->first_error == 0)
                walk->first_error = r;
}

static int walk_children(Walk *walk, int parent_fd, unsigned depth) {
        _cleanup_close_ int list_fd = openat(parent_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        _cleanup_(closedirp) DIR *directory = list_fd < 0 ? NULL : fdopendir(list_fd);

        if (!directory)
                return errno == ENOENT ? 0 : negative_errno();
        (void) TAKE_FD(list_fd);
        if (depth > DEPTH_MAX)
                return -ELOOP;

        for (;;) {
                _cleanup_close_ int fd = -EBADF;
                const struct dirent *entry;
                struct statx file = {};
                int r;

                errno = 0;
                entry = readdir(directory);
                if (!entry)
                        return errno == 0 || errno == ENOENT ? 0 : negative_errno();
                if (work_is_cancelled())
                        return -ECANCELED;
                if (TEXT_IN(entry->d_name, ".", ".."))
                        continue;

                fd = openat(parent_fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
                r = fd < 0 ? negative_errno() : stat_fd(fd, &file);
                if (r == -ENOENT || (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
                        continue;
                if (r >= 0 && S_ISDIR(file.stx_mode))
                        r = walk_children(walk, fd, depth + 1);
                if (r < 0)
                        return r;
                walk_visit(walk, fd, &file);
        }
}

int ownership_set_tree(const char *path, gid_t group, int *ret_first_error) {
        Walk walk = { group };
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);
        int r = fd < 0 ? fd : walk_children(&walk, fd, 0);

        if (r < 0)
                return r;
        if (walk.first_error == 0)
                walk_visit(&walk, fd, &top);
        *ret_first_error = walk.first_error;
        return 0;
}

int ownership_apply_fs_group(const PodSpec *spec, const char *path, Error *error) {
        gid_t group = (gid_t) spec->fs_group.value;
        int r, first_error;

        if (spec->fs_group_on_root_mismatch && ownership_is_set(path, group))
                return 0;

        r = ownership_set_tree(path, group, &first_error);
        if (r < 0)
                return error_set(error, r, "cannot give %s to the fsGroup: %s", path,
                                 r == -ELOOP ? "its directories are nested too deeply" : strerror(-r));
        if (first_error < 0)
                log_warning_errno(
                        first_error,
                        "Cannot give all of %s to the fsGroup of pod %s/%s, which may be unable to write there: %m",
                        path, spec->metadata.namespace, spec->metadata.name);
        return 0;
}
