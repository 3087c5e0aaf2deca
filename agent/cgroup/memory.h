/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the memory statistics of cgroups and of the node. A meter keeps its files open, so that reading
 * allocates nothing and any thread may do it. A cgroup that is gone reads as zero. */
#pragma once

#include "cgroup/path.h"

typedef enum MeterFile {
        METER_CURRENT,
        METER_STAT,
        METER_CGROUP_EVENTS,
        METER_EVENTS,
        METER_LOCAL_EVENTS,
        /* These may be missing. */
        METER_PRESSURE,
        METER_IO_PRESSURE,
        METER_SWAP,
        METER_FILE_COUNT,
} MeterFile;

typedef struct CgroupMeter {
        int fds[METER_FILE_COUNT];
} CgroupMeter;
#define CGROUP_METER_CLOSED ((CgroupMeter){ { [0 ... METER_FILE_COUNT - 1] = -EBADF } })

int cgroup_meter_open(CgroupMeter *meter, const CgroupPath *path);
void cgroup_meter_close(CgroupMeter *meter);

typedef struct MemoryUse {
        int64_t charged_bytes;
        int64_t unreclaimable_bytes; /* all but page cache and reclaimable slab: tmpfs and locked
                                      * pages count */
        int64_t working_set_bytes;   /* the kubelet's measure: all but inactive page cache */
        int64_t refaulted_bytes;     /* the total since the cgroup's creation */
        int64_t activated_bytes;     /* of those, the ones that came back soon enough to be made active */
        int64_t restored_bytes;      /* of those, the ones that had been active before */
        int64_t reclaimed_bytes;     /* likewise a total */
        int64_t tmpfs_bytes, unmapped_tmpfs_bytes;
        int64_t anonymous_bytes;  /* that is not locked */
        int64_t swap_cache_bytes; /* in memory and in swap at once */

        /* The page cache and the slab that count as reclaimable. */
        int64_t cache_bytes, slab_bytes;
        int64_t active_cache_bytes, mapped_cache_bytes;
        int64_t dirty_bytes, writeback_bytes; /* of the page cache; dirty includes writeback */
} MemoryUse;

MemoryUse cgroup_meter_use(const CgroupMeter *meter);
/* These two open the cgroup's files for a single reading. */
MemoryUse cgroup_memory_use(const CgroupPath *path);
int64_t cgroup_unreclaimable_bytes(const CgroupPath *path);

/* memory.swap.current, or 0. */
int64_t cgroup_meter_swap(const CgroupMeter *meter);

/* From memory.events: how often a limit was reached, how often that invoked the OOM killer, and how many of
 * the cgroup's processes were killed, for whichever limit. */
typedef struct LimitHits {
        int64_t reclaims, ooms, kills;
} LimitHits;

/* With METER_LOCAL_EVENTS, the cgroup's own limit; with METER_EVENTS, those below it too. */
LimitHits cgroup_meter_limit_hits(const CgroupMeter *meter, MeterFile file);

/* The total time for which some task in the cgroup was stalled (PSI): on memory with METER_PRESSURE, and on
 * a disk with METER_IO_PRESSURE. */
usec_t cgroup_meter_stall(const CgroupMeter *meter, MeterFile file);

bool cgroup_meter_has_processes(const CgroupMeter *meter);

/* Whether the meter's cgroup was removed, even if a new one has the same name. */
bool cgroup_meter_is_removed(const CgroupMeter *meter);

typedef struct NodeMeter {
        int meminfo_fd, vmstat_fd, zoneinfo_fd;
        int dentries_fd, inodes_fd; /* may be missing */
} NodeMeter;
#define NODE_METER_CLOSED ((NodeMeter){ -EBADF, -EBADF, -EBADF, -EBADF, -EBADF })

int node_meter_open(NodeMeter *meter);
void node_meter_close(NodeMeter *meter);

typedef struct NodeMemory {
        int64_t available_bytes;                                       /* free or listed as reclaimable */
        int64_t cache_bytes, slab_bytes, dirty_bytes, writeback_bytes; /* as in MemoryUse */
        int64_t pinned_slab_bytes; /* the part of slab_bytes above freeable_slab_max() */
        int64_t free_swap_bytes;
} NodeMemory;

int node_meter_read(const NodeMeter *meter, NodeMemory *ret);

/* The free memory that the kernel keeps from user space. It follows vm.min_free_kbytes and
 * vm.lowmem_reserve_ratio, and is boosted for a while when memory is fragmented. */
typedef struct KernelReserve {
        int64_t bytes, boost_bytes; /* the first is without the second */
} KernelReserve;

KernelReserve node_meter_reserve(const NodeMeter *meter);
/* The same for the zones of one NUMA node. */
KernelReserve node_meter_numa_reserve(const NodeMeter *meter, int id);

/* The total of pages reclaimed because the machine, rather than a cgroup, was full. */
int64_t node_meter_reclaimed(const NodeMeter *meter);

/* The pure parts of the functions above. They take the text of memory.stat, /proc/meminfo,
 * and /proc/sys/fs/dentry-state and inode-nr. */
MemoryUse memory_stat_use(const char *stat, int64_t charged_bytes, int64_t page_bytes);
int meminfo_parse(const char *meminfo, NodeMemory *ret);
int64_t freeable_slab_max(const char *dentry_state, const char *inode_nr, int64_t cache_bytes);
