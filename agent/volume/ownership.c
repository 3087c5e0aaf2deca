/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/ownership.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/work.h"

#define FILE_BITS 0660
#define DIRECTORY_BITS (S_ISGID | 0770)

/* Each level holds a directory open, and a workload chooses how many there are. */
#define DEPTH_MAX 256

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

typedef struct Walk {
        gid_t group;
        int refusal; /* why the first file that could not be changed was not */
} Walk;

static void walk_give(Walk *walk, int fd, const struct statx *file) {
        int r = give(fd, file, walk->group);

        if (r < 0 && r != -ENOENT && walk->refusal == 0)
                walk->refusal = r;
}

static int give_children(Walk *walk, int parent_fd, unsigned depth) {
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
                r = fd < 0 ? negative_errno() : examine(fd, &file);
                if (r == -ENOENT || (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
                        continue;
                if (r >= 0 && S_ISDIR(file.stx_mode))
                        r = give_children(walk, fd, depth + 1);
                if (r < 0)
                        return r;
                walk_give(walk, fd, &file);
        }
}

int ownership_give_tree(const char *path, gid_t group, int *ret_refusal) {
        Walk walk = { group };
        struct statx top;
        _cleanup_close_ int fd = open_top(path, &top);
        int r = fd < 0 ? fd : give_children(&walk, fd, 0);

        if (r < 0)
                return r;
        if (walk.refusal == 0)
                walk_give(&walk, fd, &top);
        *ret_refusal = walk.refusal;
        return 0;
}
