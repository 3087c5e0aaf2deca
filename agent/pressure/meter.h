/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads how much memory is really taken: that which the kernel cannot reclaim. Files are opened once, so
 * that reading allocates nothing and any thread may do it. */
#pragma once

#include "cgroup/path.h"

typedef struct CgroupMeter {
        int current_fd, stat_fd, events_fd;
} CgroupMeter;
#define CGROUP_METER_CLOSED ((CgroupMeter){ -EBADF, -EBADF, -EBADF })

int cgroup_meter_open(CgroupMeter *meter, const CgroupPath *path);
void cgroup_meter_close(CgroupMeter *meter);

/* Everything charged, less page cache and reclaimable slab. tmpfs and locked pages count. 0 for a cgroup
 * that is gone. */
int64_t cgroup_meter_usage(const CgroupMeter *meter);
bool cgroup_meter_has_processes(const CgroupMeter *meter);

/* Whether its cgroup was removed, even if another has that name by now. */
bool cgroup_meter_is_orphaned(const CgroupMeter *meter);

typedef struct NodeMeter {
        int meminfo_fd;
        int64_t reserve_bytes;
} NodeMeter;
#define NODE_METER_CLOSED ((NodeMeter){ .meminfo_fd = -EBADF })

int node_meter_open(NodeMeter *meter);
void node_meter_close(NodeMeter *meter);

/* Free and reclaimable memory, less what the kernel keeps from user space. Swap does not count. */
int node_meter_available(const NodeMeter *meter, int64_t *ret_bytes);

/* The arithmetic of the above, on the text of memory.stat, /proc/meminfo and /proc/zoneinfo. */
int64_t memory_stat_reclaimable(const char *stat);
int meminfo_reclaimable_or_free(const char *meminfo, int64_t *ret_bytes);
int64_t zoneinfo_reserved_pages(const char *zoneinfo);
