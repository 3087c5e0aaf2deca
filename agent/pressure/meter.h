/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the kernel's memory figures. Files are opened once, so that reading allocates nothing and any thread
 * may do it. A cgroup that is gone reads as zero. */
#pragma once

#include "cgroup/path.h"

typedef enum MeterFile {
        METER_CURRENT,
        METER_STAT,
        METER_CGROUP_EVENTS,
        METER_EVENTS,
        METER_LOCAL_EVENTS,
        METER_PRESSURE, /* missing without PSI */
        METER_FILE_COUNT,
} MeterFile;

typedef struct CgroupMeter {
        int fds[METER_FILE_COUNT];
} CgroupMeter;
#define CGROUP_METER_CLOSED ((CgroupMeter){ { -EBADF, -EBADF, -EBADF, -EBADF, -EBADF, -EBADF } })

int cgroup_meter_open(CgroupMeter *meter, const CgroupPath *path);
void cgroup_meter_close(CgroupMeter *meter);

typedef struct MemoryUse {
        int64_t charged_bytes;
        int64_t unreclaimable_bytes; /* all but page cache and reclaimable slab: tmpfs and locked pages count
                                      */
        int64_t working_set_bytes;   /* the kubelet's measure: all but inactive page cache */
        int64_t refaulted_bytes;     /* ever */
        int64_t tmpfs_bytes;
} MemoryUse;

MemoryUse cgroup_meter_use(const CgroupMeter *meter);
/* For a single reading. */
MemoryUse cgroup_memory_use(const CgroupPath *path);

/* How often a limit was reached, how often that called for the OOM killer, and how many processes were
 * killed in the cgroup, for whichever limit. */
typedef struct LimitHits {
        int64_t reclaims, ooms, kills;
} LimitHits;

/* With METER_LOCAL_EVENTS, the cgroup's own limit; with METER_EVENTS, those below it too. */
LimitHits cgroup_meter_limit_hits(const CgroupMeter *meter, MeterFile file);

/* For how long, ever, some task in it was stalled on memory. */
usec_t cgroup_meter_stall(const CgroupMeter *meter);

bool cgroup_meter_has_processes(const CgroupMeter *meter);

/* Whether its cgroup was removed, even if another has that name by now. */
bool cgroup_meter_is_orphaned(const CgroupMeter *meter);

typedef struct NodeMeter {
        int meminfo_fd, vmstat_fd;
        int64_t reserve_bytes;
} NodeMeter;
#define NODE_METER_CLOSED ((NodeMeter){ .meminfo_fd = -EBADF, .vmstat_fd = -EBADF })

int node_meter_open(NodeMeter *meter);
void node_meter_close(NodeMeter *meter);

/* Free and reclaimable memory, less what the kernel keeps from user space. Swap does not count. */
int node_meter_available(const NodeMeter *meter, int64_t *ret_bytes);

/* How many pages were ever reclaimed because the machine, rather than a cgroup, was full. */
int64_t node_meter_reclaimed(const NodeMeter *meter);

/* The arithmetic of the above, on the text of memory.stat, /proc/meminfo and /proc/zoneinfo. */
MemoryUse memory_stat_use(const char *stat, int64_t charged_bytes, int64_t page_bytes);
int meminfo_reclaimable_or_free(const char *meminfo, int64_t *ret_bytes);
int64_t zoneinfo_reserved_pages(const char *zoneinfo);
