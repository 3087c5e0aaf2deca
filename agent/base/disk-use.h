/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of a file system a tree takes. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"

typedef struct DiskUse {
        int64_t bytes, inodes;
} DiskUse;

static inline DiskUse disk_use_add(DiskUse a, DiskUse b) {
        return (DiskUse){ a.bytes + b.bytes, a.inodes + b.inodes };
}

/* Counts allocated blocks, and a file with several names once. It follows no symbolic link, enters no mount
 * and copes with any depth. The tree may be in use, so what cannot be read is left out; so is what remains
 * at the deadline (monotonic) or once *cancelled is set. Slow. */
DiskUse disk_use_measure(const char *path, usec_t deadline, const atomic_bool *cancelled);
