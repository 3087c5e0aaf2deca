/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/disks.h"

#include <fcntl.h>

#include "base/text.h"
#include "keelet/control.h"
#include "scsi/command.h"
#include "volume/lock.h"

#define LOCK_FILE KEELET_RUNTIME_DIR "/disks.lock"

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

/* Whether something has claimed the device: a mount in any namespace, a map, or a program such as fsck. A
 * device that cannot be checked counts as claimed. The kernel checks the claim before it opens the device,
 * so a disk that is gone or offline has none. */
static bool disk_is_claimed(const char *name) {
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

int disk_lock_against_other_paths(const char *name, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(names_done) Names disks = {};
        const char *wwid = sysfs_read(&arena, FILE_PATH("/sys/block/%s/device/wwid", name));
        _cleanup_close_ int fd =
                lock_acquire(LOCK_FILE, text_fnv1a(FNV1A_START, isempty(wwid) ? name : wwid));
        int r = fd < 0 ? fd : directory_list("/sys/block", &disks);

        if (r < 0)
                return error_set(error, r, "cannot look for other paths to /dev/%s: %m", name);

        FOREACH_ITEM(other, disks)
                if (!isempty(wwid) && !streq(*other, name) &&
                    streq(sysfs_read(&arena, FILE_PATH("/sys/block/%s/device/wwid", *other)), wwid) &&
                    disk_is_claimed(*other))
                        return error_set(
                                error, -EBUSY,
                                "/dev/%s has the same WWID as /dev/%s, which is in use; name the disk the same way in each volume, or give each disk its own WWID",
                                name, *other);
        return TAKE_FD(fd);
}

/* kpartx makes a map for each partition, which claims the whole. "multipath -f" removes those too. */
static int check_map_unclaimed(const char *map, Error *error) {
        _cleanup_(names_done) Names holders = {};
        int r = 0;

        (void) directory_list(FILE_PATH("/sys/block/%s/holders", map), &holders);
        FOREACH_ITEM(holder, holders)
                r = r ?: check_unclaimed(*holder, error);
        return holders.count > 0 ? r : check_unclaimed(map, error);
}

/* A partition and a map have no such file. */
static int delete_disk(const char *name, Error *error) {
        const FilePath path = file_path("/sys/block/%s/device/delete", name);

        return access(path.text, F_OK) < 0 ? 0 : sysfs_write(path.text, path.text, "1", error);
}

/* Adds the map and its paths to "removed". */
static int remove_map(Arena *arena, const char *map, StringList *removed, Error *error) {
        const FilePath device = file_path("/dev/%s", map);
        _cleanup_(names_done) Names paths = {};
        int r = directory_list(FILE_PATH("/sys/block/%s/slaves", map), &paths);

        if (r < 0)
                return error_set(error, r, "cannot list the paths of %s: %m", device.text);

        r = check_map_unclaimed(map, error)
                    ?: scsi_command_run(
                               &(ScsiCommand){ device.text, ARGUMENTS("multipath", "-f", device.text) },
                               error);
        string_list_append(arena, removed, map);
        FOREACH_ITEM(path, paths) {
                r = r ?: delete_disk(*path, error);
                string_list_append(arena, removed, arena_strdup(arena, *path));
        }
        return r >= 0 && arena->exhausted ? error_set(error, -ENOMEM, "%m") : r;
}

/* The kernel may give a removed disk's name to another disk at once, so no name is used twice. */
int disks_remove(const StringList *disks, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        StringList removed = {};
        int r = 0;

        FOREACH_ITEM(disk, *disks) {
                const char *map;

                if (r < 0 || string_list_has(&removed, *disk))
                        continue;
                map = multipath_find_map(&arena, &(StringList){ disk, 1 });
                r = map ? remove_map(&arena, map, &removed, error) : check_unclaimed(*disk, error) ?: delete_disk(*disk, error);
                string_list_append(&arena, &removed, *disk);
        }
        return r;
}
