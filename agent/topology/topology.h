/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine's CPUs, grouped into cores, caches, sockets and NUMA nodes, and each NUMA node's memory. */
#pragma once

#include "api/resources.h"
#include "base/cpuset.h"
#include "node/machine.h"

#define NUMA_NODES_MAX 64U
/* Ordinary memory, and each size of huge page. */
#define MEMORY_TYPES_MAX (1 + HUGEPAGE_SIZES_MAX)

/* A set of NUMA nodes. Bit N stands for Topology.nodes[N], whatever that node's id. */
typedef uint64_t NumaMask;
#define NUMA_BIT(index) (UINT64_C(1) << (index))
#define FOREACH_NUMA(index, mask)                                                             \
        for (size_t index = 0; (index) < NUMA_NODES_MAX && (mask) >> (index) != 0; (index)++) \
                if (((mask) &NUMA_BIT(index)) != 0)

static inline int numa_mask_width(NumaMask mask) {
        return __builtin_popcountll(mask);
}

typedef enum CpuLevel {
        LEVEL_CORE,
        LEVEL_UNCORE_CACHE,
        LEVEL_SOCKET,
        LEVEL_NUMA_NODE,
        LEVEL_COUNT,
} CpuLevel;

/* The CPUs of one core, cache, socket or NUMA node. A core's id is that of its first CPU. */
typedef struct CpuGroup {
        int id;
        CpuSet cpus;
} CpuGroup;

typedef struct NumaNode {
        int id;
        CpuSet cpus;                           /* may be empty */
        int64_t total_bytes[MEMORY_TYPES_MAX]; /* the first includes the huge pages */
        uint16_t distances[NUMA_NODES_MAX];
} NumaNode;

/* A zeroed Topology is empty. */
typedef struct Topology {
        CpuSet cpus;                         /* those that are online */
        ARRAY(CpuGroup) levels[LEVEL_COUNT]; /* only groups that have CPUs */
        ARRAY(NumaNode) nodes;               /* by rising id */

        /* The page size of each type of memory. The first is 0, for ordinary memory. */
        int64_t page_bytes[MEMORY_TYPES_MAX];
        size_t n_types;
} Topology;

void topology_done(Topology *topology);

/* Adds a CPU, given the id of its group at each level. Its NUMA node must have been added to "nodes". */
int topology_add_cpu(Topology *topology, int cpu, const int ids[static LEVEL_COUNT]);

/* The number of CPUs in an average group, rounded down. */
int topology_group_size(const Topology *topology, CpuLevel level);

NumaMask topology_all_nodes(const Topology *topology);
/* 0 if the machine has no such node. */
NumaMask topology_node_by_id(const Topology *topology, int64_t id);
NumaMask topology_nodes_of_cpus(const Topology *topology, const CpuSet *cpus);
CpuSet topology_cpus_of_nodes(const Topology *topology, NumaMask mask);
/* The nodes' ids, as cpuset.mems lists them. */
CpuSet topology_node_ids(const Topology *topology, NumaMask mask);

/* "memory" or "hugepages-SIZE". */
ResourceName topology_memory_name(const Topology *topology, size_t type);
/* The type of memory that a resource names, or -1 if the machine has none such. */
int topology_memory_type(const Topology *topology, const char *resource);
