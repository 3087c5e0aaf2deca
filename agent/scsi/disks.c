/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/disks.h"

#include <fcntl.h>

#include "base/text.h"
#include "scsi/command.h"

const char *sysfs_read(Arena *arena, const char *path) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        char text[512];

        if (fd < 0 || file_reread(fd, text, sizeof(text)) < 0)
                return "";
        return strempty(arena_printf(arena, "%.*s", (int) strcspn(text, "\n"), text));
}

bool multipath_is_loaded(void) {
        return access("/sys/module/dm_multipath", F_OK) == 0;
}

/* A map has its paths before it has its size. */
static bool is_map(Arena *arena, const char *name) {
        return startswith(sysfs_read(arena, FILE_PATH("/sys/block/%s/dm/uuid", name)), "mpath-") &&
               !streq(sysfs_read(arena, FILE_PATH("/sys/block/%s/size", name)), "0");
}

const char *multipath_find_map(Arena *arena, const StringList *disks) {
        FOREACH_ITEM(disk, *disks) {
                _cleanup_(names_done) Names holders = {};

                if (is_map(arena, *disk))
                        return *disk;
                (void) directory_list(FILE_PATH("/sys/block/%s/holders", *disk), &holders);
                FOREACH_ITEM(holder, holders)
                        if (is_map(arena, *holder))
                                return arena_strdup(arena, *holder);
        }
        return NULL;
}

/* The kernel checks the claim before it opens the device, so a disk that is gone or offline has none. */
bool disk_is_claimed(const char *name) {
        _cleanup_close_ int fd =
                open(FILE_PATH("/dev/%s", name), O_RDONLY | O_EXCL | O_NONBLOCK | O_CLOEXEC);

        return fd < 0 && errno != ENOENT && errno != ENXIO && errno != ENODEV && errno != ENOMEDIUM &&
               errno != EIO;
}

static int check_unclaimed(const char *name, Error *error) {
        if (disk_is_claimed(name))
                return error_set(error, -EBUSY, "/dev/%s is still in use; end what has it mounted or open",
                                 name);
        return 0;
}

/* A partition and a map have no such file. */
static int delete_disk(const char *name, Error *error) {
        const FilePath path = file_path("/sys/block/%s/device/delete", name);

        return access(path.text, F_OK) < 0 ? 0 : sysfs_write(path.text, path.text, "1", error);
}

static int remove_map(const char *map, Error *error) {
        const FilePath device = file_path("/dev/%s", map);
        _cleanup_(names_done) Names paths = {};
        int r = directory_list(FILE_PATH("/sys/block/%s/slaves", map), &paths);

        if (r < 0)
                return error_set(error, r, "cannot list the paths of %s: %m", device.text);

        r = check_unclaimed(map, error)
                    ?: scsi_command_run(
                               &(ScsiCommand){ device.text, ARGUMENTS("multipath", "-f", device.text) },
                               error);
        FOREACH_ITEM(path, paths)
                r = r ?: delete_disk(*path, error);
        return r;
}

int disks_remove(const StringList *disks, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        int r = 0;

        FOREACH_ITEM(disk, *disks) {
                const char *map = multipath_find_map(&arena, &(StringList){ disk, 1 });

                r = r ?: map ? remove_map(map, error) : check_unclaimed(*disk, error) ?: delete_disk(*disk, error);
        }
        return r;
}
