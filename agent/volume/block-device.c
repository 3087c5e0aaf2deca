/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/block-device.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "volume/mount.h"

/* Another process can take a free loop device first. */
#define LOOP_ATTEMPTS 16

int block_device_link(const char *device, const char *link, Error *error) {
        char present[PATH_MAX] = "";
        int r;

        if (readlink(link, present, sizeof(present) - 1) > 0 && streq(present, device))
                return 0;
        r = parent_make(link, error) ?: entry_remove(link, error);
        if (r >= 0 && symlink(device, link) < 0)
                return error_set(error, negative_errno(), "cannot create %s: %m", link);
        return r;
}

/* Returns 1 and the path of a loop device that the file backs, or 0 if there is none. */
static int find_loop_device(const char *file, FilePath *ret) {
        _cleanup_free_ char *real = realpath(file, NULL);
        _cleanup_(names_done) Names disks = {};
        int r = real ? directory_list("/sys/block", &disks) : negative_errno();

        if (r < 0)
                return r == -ENOENT ? 0 : r;
        FOREACH_ITEM(disk, disks) {
                _cleanup_free_ char *backing = NULL;
                const char *rest;

                if (file_read(FILE_PATH("/sys/block/%s/loop/backing_file", *disk), 2 * (size_t) PATH_MAX,
                              &backing, NULL) < 0)
                        continue;
                rest = startswith(backing, real);
                if (rest && TEXT_IN(rest, "\n", " (deleted)\n")) {
                        *ret = file_path("/dev/%s", *disk);
                        return 1;
                }
        }
        return 0;
}

static int attach_loop_device(const char *file) {
        _cleanup_close_ int control_fd = open("/dev/loop-control", O_RDWR | O_CLOEXEC), file_fd = -EBADF;

        if (control_fd < 0 || (file_fd = open(file, O_RDONLY | O_CLOEXEC)) < 0)
                return negative_errno();

        for (int attempt = 0; attempt < LOOP_ATTEMPTS; attempt++) {
                int number = ioctl(control_fd, LOOP_CTL_GET_FREE);
                _cleanup_close_ int fd =
                        number < 0 ? -EBADF : open(AT("/dev/loop%i", number), O_RDONLY | O_CLOEXEC);

                if (fd >= 0 && ioctl(fd, LOOP_SET_FD, file_fd) == 0)
                        return 0;
                if (errno != EBUSY)
                        return negative_errno();
        }
        return -EBUSY;
}

static int bind_device(int device_fd, const char *mount_point) {
        int r = file_create(mount_point, "", 0, 0750, /* durable= */ false);

        return r < 0 && r != -EEXIST ? r : mount_bind(device_fd, mount_point);
}

int block_device_hold(const char *device, const char *mount_point, Error *error) {
        _cleanup_close_ int fd = open(device, O_PATH | O_CLOEXEC);
        struct stat st;
        FilePath loop;
        int r;

        if (fd < 0 || fstat(fd, &st) < 0)
                return error_set(error, negative_errno(), "cannot find the block device %s: %m", device);
        if (!S_ISBLK(st.st_mode))
                return error_set(error, -ENOTBLK, "%s is not a block device", device);

        r = parent_make(mount_point, error);
        if (r < 0)
                return r;
        r = mount_exists(mount_point) ? 0 : bind_device(fd, mount_point);
        if (r < 0)
                return error_set(error, r, "cannot bind %s on %s: %m", device, mount_point);

        r = find_loop_device(mount_point, &loop) ?: attach_loop_device(mount_point);
        return r < 0 ? error_set(error, r, "cannot attach a loop device to %s: %m", mount_point) : 0;
}

static int detach_loop_device(const char *loop) {
        _cleanup_close_ int fd = open(loop, O_RDONLY | O_CLOEXEC);

        return fd < 0 || (ioctl(fd, LOOP_CLR_FD) < 0 && errno != ENXIO) ? negative_errno() : 0;
}

int block_device_release(const char *mount_point, Error *error) {
        FilePath loop;
        int r = find_loop_device(mount_point, &loop);

        if (r > 0)
                r = detach_loop_device(loop.text);
        if (r < 0)
                return error_set(error, r, "cannot detach the loop device of %s: %m", mount_point);

        r = mount_detach(mount_point, error) ?: entry_remove(mount_point, error);
        if (r >= 0)
                (void) rmdir(
                        FILE_PATH("%.*s", (int) (strrchr(mount_point, '/') - mount_point), mount_point));
        return r;
}
