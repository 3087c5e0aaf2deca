/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the files and directories that hold most of a file system, for the record of a shortage that no
 * eviction can end. */
#pragma once

#include "eviction/history.h"

typedef struct DiskHolderScan DiskHolderScan;

/* Walks the file system that holds path on a helper thread, and adds the result to the decision record with
 * this id. The scan then frees itself and clears *handle, which must not move meanwhile. */
int disk_holder_scan_start(sd_event *event, History *history, int64_t id, const char *path,
                           bool counts_inodes, DiskHolderScan **handle);
DiskHolderScan *disk_holder_scan_free(DiskHolderScan *scan);
