/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much is left of a file system, and of the kernel's process ids. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

/* Zeroed, it is unknown. */
typedef struct Stock {
        int64_t capacity, available;
} Stock;

typedef struct FileSystem {
        dev_t device;
        Stock bytes, inodes;
        int64_t used_bytes; /* without the blocks that are reserved for root */
} FileSystem;

/* The one that holds an absolute path, or would if it were created. May block. */
FileSystem probe_file_system(const char *path);

Stock probe_pids(void);
