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
        int64_t tmpfs_bytes, unmapped_tmpfs_bytes;

        /* What counts as reclaimable, and of the page cache what must be written first or is being written.
         */
        int64_t cache_bytes, slab_bytes;
        int64_t dirty_bytes, writeback_bytes; /* the first includes the second */
} MemoryUse;

MemoryUse cgroup_meter_use(const CgroupMeter *meter);
/* For a single reading. */
MemoryUse cgroup_memory_use(const CgroupPath *path);
int64_t cgroup_unreclaimable_bytes(const CgroupPath *path);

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
        int dentries_fd, inodes_fd; /* may be missing */
        int64_t reserve_bytes;
} NodeMeter;
#define NODE_METER_CLOSED ((NodeMeter){ -EBADF, -EBADF, -EBADF, -EBADF })

int node_meter_open(NodeMeter *meter);
void node_meter_close(NodeMeter *meter);

typedef struct NodeMemory {
        int64_t available_bytes; /* free or listed as reclaimable, less what the kernel keeps from user space
                                  */
        int64_t cache_bytes, slab_bytes, dirty_bytes, writeback_bytes; /* as in MemoryUse */
        int64_t pinned_slab_bytes; /* what the unused inodes and directory entries cannot account for */
} NodeMemory;

/* Swap does not count. */
int node_meter_read(const NodeMeter *meter, NodeMemory *ret);

/* How many pages were ever reclaimed because the machine, rather than a cgroup, was full. */
int64_t node_meter_reclaimed(const NodeMeter *meter);

/* The arithmetic of the above, on the text of memory.stat, /proc/meminfo, /proc/zoneinfo, and dentry-state
 * and inode-nr in /proc/sys/fs. */
MemoryUse memory_stat_use(const char *stat, int64_t charged_bytes, int64_t page_bytes);
int meminfo_parse(const char *meminfo, NodeMemory *ret);
int64_t most_freeable_slab(const char *dentry_state, const char *inode_nr, int64_t cache_bytes);
int64_t zoneinfo_reserved_pages(const char *zoneinfo);
