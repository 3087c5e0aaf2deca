/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much is left of a file system, and of the kernel's process ids. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

/* A zeroed Availability is unknown. */
typedef struct Availability {
        int64_t capacity, available;
} Availability;

typedef struct FileSystem {
        dev_t device;
        Availability bytes, inodes;
        int64_t used_bytes; /* without the blocks that are reserved for root */
} FileSystem;

/* Reads the file system that holds an absolute path, or would if the path were created. Zeroed on failure.
 * May block. */
FileSystem file_system_read(const char *path);

Availability pids_read(void);
int pids_read_capacity(int64_t *ret);
