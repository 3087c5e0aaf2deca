/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures the disk space and inodes that a directory tree uses, like du. */
#pragma once

#include "base/clock.h"

typedef struct DiskUsage {
        int64_t bytes, inodes;
} DiskUsage;

static inline DiskUsage disk_usage_add(DiskUsage a, DiskUsage b) {
        return (DiskUsage){ a.bytes + b.bytes, a.inodes + b.inodes };
}

/* Counts allocated blocks, and a hard-linked file once. Follows no symbolic link, enters no mount and
 * handles any depth. The tree may be in use, so what cannot be read is left out; so is what remains at the
 * deadline (monotonic) or once the work is cancelled. Blocks, so run it on a helper thread. */
DiskUsage disk_usage_measure(const char *path, usec_t deadline);
