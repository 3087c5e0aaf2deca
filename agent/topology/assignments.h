/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which container holds which CPUs and NUMA nodes' memory, and what that leaves free. No I/O. */
#pragma once

#include "api/pod/spec.h"
#include "config/config.h"
#include "topology/topology.h"

/* An amount of each type of memory, by its index in Topology.page_bytes. */
typedef struct MemoryAmounts {
        int64_t bytes[MEMORY_TYPES_MAX];
        unsigned types; /* a bit for each type that is named, even with an amount of 0 */
} MemoryAmounts;

typedef struct ContainerAssignment {
        char name[64];
        CpuSet cpus; /* empty unless exclusive; an init container shares its own with later containers */

        NumaMask memory_nodes; /* 0 unless the memory is pinned */
        MemoryAmounts memory;  /* for an init container, less what later containers have taken over */

        NumaMask affinity; /* where its devices should be; 0 for anywhere. Not stored */
} ContainerAssignment;

typedef struct PodAssignment {
        char uid[65];
        ARRAY(ContainerAssignment) containers;

        /* Not stored. */
        PodSpec *spec;       /* NULL while the pod is known only from the checkpoints */
        uint32_t generation; /* of the first shared pool that lacks the pod's CPUs */
        bool is_stopping;
} PodAssignment;

typedef struct Assignments {
        Topology topology;
        TopologyPolicies policies;
        CpuSet reserved_cpus;
        MemoryAmounts reserved_memory[NUMA_NODES_MAX];

        ARRAY(PodAssignment) pods;
} Assignments;

/* Starts with no pods, and takes over the topology. Adds an error for each setting that does not fit the
 * machine. */
void assignments_init(Assignments *assignments, Topology *topology, const Config *config,
                      const Machine *machine, Problems *problems);
void assignments_done(Assignments *assignments);

/* A pod or a container moves in memory when another is added or removed. The functions that add return the
 * one that is there already, and NULL when out of memory. */
PodAssignment *pod_assignment_find(const Assignments *assignments, const char *uid);
PodAssignment *pod_assignment_add(Assignments *assignments, const char *uid);
void pod_assignment_remove(Assignments *assignments, PodAssignment *pod);
/* The pod may be NULL. */
ContainerAssignment *container_assignment_find(const PodAssignment *pod, const char *name);
ContainerAssignment *container_assignment_add(PodAssignment *pod, const char *name);

/* The CPUs of the containers that have none of their own. */
CpuSet assignments_shared_pool(const Assignments *assignments);
/* The CPUs that can still be given to one container. */
CpuSet assignments_free_cpus(const Assignments *assignments);

typedef struct NumaMemory {
        int64_t allocatable_bytes[MEMORY_TYPES_MAX], free_bytes[MEMORY_TYPES_MAX];
        int n_blocks;   /* one for each container and type of memory */
        NumaMask group; /* while the node has blocks, it serves only containers with exactly these nodes */
} NumaMemory;

typedef struct MachineMemory {
        NumaMemory nodes[NUMA_NODES_MAX];
} MachineMemory;

void assignments_memory(const Assignments *assignments, MachineMemory *ret);

/* Whether memory can be reserved on exactly these nodes, as far as their groups go. */
bool memory_allows_group(const MachineMemory *memory, NumaMask nodes);
bool memory_has_room(const MachineMemory *memory, NumaMask nodes, const MemoryAmounts *amounts);
