/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/storage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/work.h"
#include "volume/host-command.h"
#include "volume/hung-mount.h"
#include "volume/mount.h"

#define LOCK_POLL_USEC (50 * USEC_PER_MSEC)
#define NFS_MOUNT_USEC (60 * USEC_PER_SEC)
#define NFS_UNMOUNT_USEC (30 * USEC_PER_SEC)

static int create_host_path(const Storage *storage) {
        _cleanup_close_ int fd = -EBADF;

        if (storage->host_path_type == HOST_PATH_DIRECTORY_OR_CREATE)
                return directory_make(storage->path, 0755);
        if (storage->host_path_type != HOST_PATH_FILE_OR_CREATE)
                return -ENOENT;

        fd = open(storage->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        return fd < 0 ? negative_errno() : 0;
}

int host_path_prepare(const Storage *storage, Error *error) {
        static const mode_t formats[] = {
                [HOST_PATH_DIRECTORY_OR_CREATE] = S_IFDIR,
                [HOST_PATH_DIRECTORY] = S_IFDIR,
                [HOST_PATH_FILE_OR_CREATE] = S_IFREG,
                [HOST_PATH_FILE] = S_IFREG,
                [HOST_PATH_SOCKET] = S_IFSOCK,
                [HOST_PATH_CHAR_DEVICE] = S_IFCHR,
                [HOST_PATH_BLOCK_DEVICE] = S_IFBLK,
        };
        const char *type = host_path_type_names[storage->host_path_type];
        struct stat st;
        int r = path_check_answers(storage->path, error);

        if (r < 0 || storage->host_path_type == HOST_PATH_UNCHECKED)
                return r;

        if (stat(storage->path, &st) < 0)
                r = errno == ENOENT ? create_host_path(storage) : negative_errno();
        else if ((st.st_mode & S_IFMT) != formats[storage->host_path_type])
                return error_set(error, -EINVAL, "hostPath %s is not of type %s", storage->path, type);

        return r < 0 ? error_set(error, r, "hostPath %s of type %s: %m", storage->path, type) : 0;
}

int host_path_check_again(const Storage *storage, const char *marks, Error *error) {
        _cleanup_free_ char *mark = text_printf("%s/not-a-directory", marks);
        int r = mark ? host_path_prepare(storage, error) : error_set(error, -ENOMEM, "%m");
        struct stat st;

        if (r < 0 || storage->host_path_type != HOST_PATH_UNCHECKED)
                return r;

        if (stat(storage->path, &st) == 0) {
                if (S_ISDIR(st.st_mode))
                        (void) unlink(mark);
                else if (directory_make(marks, 0750) >= 0)
                        (void) file_create(mark, "", 0, 0644, /* durable= */ false);
        } else if (errno == ENOENT && access(mark, F_OK) == 0)
                return error_set(error, -ENOENT,
                                 "hostPath %s is gone, and was not a directory; bring it back",
                                 storage->path);
        return 0;
}

int local_check(const Storage *storage, Error *error) {
        int r = path_check_answers(storage->path, error);
        struct stat st;

        if (r < 0)
                return r;
        if (stat(storage->path, &st) < 0)
                return error_set(error, negative_errno(),
                                 "local PersistentVolume \"%s\": %s: %m; create it on this node",
                                 storage->name, storage->path);
        if (S_ISBLK(st.st_mode))
                return error_set(
                        error, -EOPNOTSUPP,
                        "local PersistentVolume \"%s\" names the block device %s, which keelet does not format or mount; mount it on the node and name that directory",
                        storage->name, storage->path);
        if (!S_ISDIR(st.st_mode))
                return error_set(error, -ENOTDIR, "local PersistentVolume \"%s\": %s is not a directory",
                                 storage->name, storage->path);
        return 0;
}

/* One byte of the file stands for the directory; two that share a byte merely take turns. A lock on the
 * directory itself could be held for ever by whatever runs in it. */
int local_lock(const Storage *storage, const char *lock_file) {
        struct flock range = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1 };
        _cleanup_close_ int fd = open(lock_file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        struct stat st;

        if (fd < 0 || stat(storage->path, &st) < 0)
                return negative_errno();
        range.l_start = (off_t) ((st.st_ino ^ ((uint64_t) st.st_dev << 32)) % INT64_MAX);

        while (fcntl(fd, F_OFD_SETLK, &range) < 0) {
                if (errno != EAGAIN)
                        return negative_errno();
                if (work_is_cancelled())
                        return -ECANCELED;
                (void) usleep(LOCK_POLL_USEC);
        }
        return TAKE_FD(fd);
}

static int identify(const char *path, struct statx *ret) {
        return statx(AT_FDCWD, path, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_INO, ret);
}

bool local_is_mounted_on(const Storage *storage, const char *target) {
        struct statx a, b;

        return mount_exists(target) && identify(storage->path, &a) == 0 && identify(target, &b) == 0 &&
               a.stx_dev_major == b.stx_dev_major && a.stx_dev_minor == b.stx_dev_minor &&
               a.stx_ino == b.stx_ino;
}

static int bind_directory(const char *source, const char *target) {
        _cleanup_close_ int fd = open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);

        if (fd < 0)
                return negative_errno();
        return directory_make(target, 0750) ?: mount_bind(fd, target);
}

int local_mount(const Storage *storage, const char *target, bool read_only, Error *error) {
        int r = mount_exists(target) ? 0 : bind_directory(storage->path, target);

        /* A bind takes no options, and an earlier try may have ended between the two calls. */
        if (r >= 0)
                r = mount_restrict(target, &storage->mount_options, read_only);
        return r < 0 ? error_set(error, r, "cannot bind %s on %s: %m", storage->path, target) : 0;
}

char **nfs_mount_arguments(Arena *arena, const Storage *storage, const char *target, bool read_only) {
        bool is_ipv6 = strchr(storage->server, ':') && text_is_ip_address(storage->server);
        const char *source =
                arena_printf(arena, is_ipv6 ? "[%s]:%s" : "%s:%s", storage->server, storage->path);
        /* Or mount.nfs keeps the cause of a failure to itself for two minutes. A later option wins. */
        const char *options = "retry=0";
        char **arguments = arena_new(arena, char *, 9);

        FOREACH_ITEM(option, storage->mount_options)
                options = arena_printf(arena, "%s,%s", strempty(options), *option);
        if (read_only)
                options = arena_printf(arena, "%s,ro", strempty(options));
        if (arena->exhausted)
                return NULL;

        return memcpy(arguments,
                      (const char *[8]){ "/bin/mount", "-t", "nfs", "-o", options, "--", source, target },
                      8 * sizeof(char *));
}

int nfs_mount(const Storage *storage, const char *target, bool read_only, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        HostCommand command = { .description = "Mount a pod's NFS volume", .timeout = NFS_MOUNT_USEC };
        Digest digest = {};
        Error cause;
        int r;

        if (mount_exists(target))
                return 0;
        r = directory_make(target, 0750);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", target);

        /* One name for each target, so that two tries never overlap. */
        r = text_digest(target, strlen(target), &digest);
        command.unit = arena_printf(&arena, "keelet-mount-%s.service", digest.hex);
        command.arguments = nfs_mount_arguments(&arena, storage, target, read_only);
        if (r < 0 || arena.exhausted)
                return error_set(error, -ENOMEM, "%m");

        r = host_command_run(&command, &cause);
        if (mount_exists(target))
                return 0;
        if (r >= 0)
                r = error_set(&cause, -EIO, "mount succeeded without mounting anything");
        return error_set(
                error, r,
                "cannot mount %s:%s: %s; check the server, its exports, and that the node has mount.nfs",
                storage->server, storage->path, cause.message);
}

static bool is_unmounted(const char *path) {
        return !mount_exists(path);
}

/* Even a lazy unmount writes back and says goodbye to the server before it returns, though only after the
 * mount has left the tree. So another process makes that call, and is not waited for. */
int nfs_unmount(const char *target, Error *error) {
        const char *arguments[] = { "/bin/umount", "--lazy", "--no-canonicalize", "--internal-only", "--",
                                    target,        NULL };
        char unit[96];
        const HostCommand command = {
                .unit = unit,
                .description = "Unmount a pod's NFS volume",
                .arguments = (char **) arguments,
                .timeout = NFS_UNMOUNT_USEC,
                .has_effect = is_unmounted,
                .subject = target,
        };

        while (mount_exists(target)) {
                Error cause;
                int r;

                (void) TEXT_FORMAT(unit, "keelet-unmount-%i-%" PRIi64 ".service", gettid(),
                                   clock_monotonic());
                r = host_command_run(&command, &cause);
                if (r < 0)
                        return error_set(error, r, "cannot unmount %s: %s", target, cause.message);
        }

        /* A mount that was given up on may still be under way, and must find nowhere to land. */
        if (rmdir(target) < 0 && errno == EBUSY)
                return error_set(error, -EBUSY, "%s was mounted again", target);
        return 0;
}
