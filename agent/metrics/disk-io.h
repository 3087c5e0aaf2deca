/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a cgroup has read from and written to each block device. Any thread may read it. */
#pragma once

#include "base/arena.h"

typedef enum IoCounter {
        IO_READ_BYTES,
        IO_WRITTEN_BYTES,
        IO_READS,
        IO_WRITES,
        IO_COUNTER_COUNT,
} IoCounter;

typedef struct DiskIo {
        dev_t number;
        const char *device; /* see block_device_name() */
        uint64_t of[IO_COUNTER_COUNT];
} DiskIo;
typedef ARRAY(DiskIo) DiskIos;

/* Reads the cgroup whose directory is open. Empty if it lacks the io controller. A device that is among the
 * known ones gets its name from there. */
DiskIos disk_io_read(Arena *arena, int directory, const DiskIos *known);

/* As in "/dev/sda", or "MAJOR:MINOR" if the kernel has no such block device. NULL when out of memory. */
const char *block_device_name(Arena *arena, dev_t device);
