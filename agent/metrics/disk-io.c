/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/disk-io.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"

#define IO_STAT_BYTES_MAX MIB

const char *block_device_name(Arena *arena, dev_t device) {
        char target[PATH_MAX] = "";

        if (readlink(FILE_PATH("/sys/dev/block/%u:%u", major(device), minor(device)), target,
                     sizeof(target) - 1) < 0)
                return arena_printf(arena, "%u:%u", major(device), minor(device));
        return arena_printf(arena, "/dev/%s", basename(target));
}

static const char *name_of(Arena *arena, dev_t device, const DiskIos *known) {
        FOREACH_ITEM(disk, *known)
                if (disk->number == device)
                        return disk->device;
        return block_device_name(arena, device);
}

/* A line is "8:0 rbytes=1 wbytes=2 rios=3 wios=4 ...". It is read word by word, because some kernels end no
 * line after a device that has no figures. */
DiskIos disk_io_read(Arena *arena, int directory, const DiskIos *known) {
        static const char *const keys[] = { "rbytes", "wbytes", "rios", "wios", NULL };
        _cleanup_close_ int fd = openat(directory, "io.stat", O_RDONLY | O_CLOEXEC);
        _cleanup_free_ char *text = NULL;
        size_t capacity = 0;
        DiskIos disks = {};
        dev_t device = 0;

        if (fd < 0 || stream_read(fd, IO_STAT_BYTES_MAX, &text, NULL) < 0)
                return disks;
        for (const char *c = text; *c; c++)
                capacity += *c == ':';
        disks.items = arena_new(arena, DiskIo, capacity);

        for (char *rest = text, *value; disks.items && (value = strsep(&rest, " \n"));) {
                const char *key = strsep(&value, "="), *colon = strchr(key, ':');
                int counter = value ? text_index(keys, key) : -1;

                if (colon)
                        device = makedev(strtoul(key, NULL, 10), strtoul(colon + 1, NULL, 10));
                if (counter >= 0 && device != 0) {
                        disks.items[disks.count++] = (DiskIo){ device, name_of(arena, device, known) };
                        device = 0;
                }
                if (counter >= 0 && disks.count > 0)
                        disks.items[disks.count - 1].of[counter] = strtoull(value, NULL, 10);
        }
        return disks;
}
