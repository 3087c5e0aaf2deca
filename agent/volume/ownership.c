/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/ownership.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/work.h"

#define FILE_BITS 0660
#define DIRECTORY_BITS (S_ISGID | 0770)

/* Each level holds a directory open, and a workload chooses how many there are. */
#define DEPTH_MAX 256

DEFINE_CLEANUP(DIR *, closedir)

static int examine(int fd, struct statx *ret) {
        return statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MODE | STATX_GID, ret) < 0 ? negative_errno()
                                                                                          : 0;
}

static mode_t wanted_mode(const struct statx *file) {
        return (file->stx_mode & ALLPERMS) | (S_ISDIR(file->stx_mode) ? DIRECTORY_BITS : FILE_BITS);
}

static bool is_given(const struct statx *file, gid_t group) {
        return file->stx_gid == group && (file->stx_mode & ALLPERMS) == wanted_mode(file);
}

/* By descriptor, since a name can become a link between two calls. */
static int give(int fd, const struct statx *file, gid_t group) {
        char path[32];

        if (is_given(file, group))
                return 0;
        if (fchownat(fd, "", (uid_t) -1, group, AT_EMPTY_PATH) < 0)
                return negative_errno();
        if (S_ISLNK(file->stx_mode))
                return 0;

        /* This also restores the set-id bits that a change of owner clears. fchmod() takes no O_PATH. */
        (void) TEXT_FORMAT(path, "/proc/self/fd/%i", fd);
        return chmod(path, wanted_mode(file)) < 0 ? negative_errno() : 0;
}

static int open_top(const char *path, struct statx *ret) {
        _cleanup_close_ int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

        return (fd < 0 ? negative_errno() : examine(fd, ret)) ?: TAKE_FD(fd);
}

int ownership_give_directory(const char *path, gid_t group) {
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);

        return fd < 0 ? fd : give(fd, &top, group);
}

bool ownership_is_given(const char *path, gid_t group) {
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);

        return fd >= 0 && is_given(&top, group);
}

static int give_children(int parent_fd, gid_t group, unsigned depth) {
        _cleanup_close_ int list_fd = openat(parent_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        _cleanup_(closedirp) DIR *directory = list_fd < 0 ? NULL : fdopendir(list_fd);

        if (!directory)
                return errno == ENOENT ? 0 : negative_errno();
        (void) TAKE_FD(list_fd);
        if (depth > DEPTH_MAX)
                return -ELOOP;

        for (const struct dirent *entry; (entry = readdir(directory));) {
                _cleanup_close_ int fd = -EBADF;
                struct statx file;
                int r;

                if (work_is_cancelled())
                        return -ECANCELED;
                if (TEXT_IN(entry->d_name, ".", ".."))
                        continue;

                fd = openat(parent_fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
                if (fd < 0 || examine(fd, &file) < 0 || (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
                        continue;
                r = S_ISDIR(file.stx_mode) ? give_children(fd, group, depth + 1) : 0;
                if (r < 0)
                        return r;
                (void) give(fd, &file, group);
        }
        return 0;
}

int ownership_give_tree(const char *path, gid_t group) {
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);
        int r = fd < 0 ? fd : give_children(fd, group, 0);

        if (r >= 0)
                (void) give(fd, &top, group);
        return r;
}
