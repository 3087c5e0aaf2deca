/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of the configuration for the CPU, memory and topology managers. */
#pragma once

#include "api/schema.h"
#include "base/cpuset.h"

typedef enum TopologyPolicy {
        TOPOLOGY_NONE,
        TOPOLOGY_BEST_EFFORT,
        TOPOLOGY_RESTRICTED,
        TOPOLOGY_SINGLE_NUMA_NODE,
} TopologyPolicy;
extern const char *const topology_policy_names[], *const topology_scope_names[];
extern const char *const cpu_policy_names[], *const memory_policy_names[];

/* Holds no pointer, so it may be copied and kept. */
typedef struct TopologyPolicies {
        bool pins_cpus; /* cpuManagerPolicy is static */
        bool full_pcpus_only, strict_cpu_reservation, distribute_across_numa, prefer_uncore_cache;

        bool pins_memory; /* memoryManagerPolicy is Static */

        TopologyPolicy alignment;
        bool has_pod_scope, prefer_closest_nodes;
} TopologyPolicies;

static inline bool topology_policies_are_none(const TopologyPolicies *policies) {
        return !policies->pins_cpus && !policies->pins_memory && policies->alignment == TOPOLOGY_NONE;
}

/* An entry of reservedMemory. */
typedef struct MemoryReservation {
        int64_t numa_node;
        ResourceList limits;
} MemoryReservation;
extern const Field memory_reservation_fields[];

typedef struct TopologyConfig {
        TopologyPolicies policies;
        CpuSet reserved_cpus; /* reservedSystemCPUs */
        ARRAY(MemoryReservation) reserved_memory;
} TopologyConfig;

/* The settings that count only under a policy, as they are written. */
typedef struct TopologyOptions {
        StringMap cpu, alignment;
        const char *scope;
} TopologyOptions;

FieldParser parse_cpu_list;        /* CpuSet */
FieldParser parse_memory_policy;   /* bool */
FieldParser parse_topology_policy; /* TopologyPolicy */
FieldParser parse_policy_options;  /* StringMap */

void topology_config_apply(TopologyConfig *config, const TopologyOptions *options, Problems *problems);

/* The members of a KubeletConfiguration. */
json_t *topology_config_to_json(const TopologyConfig *config);
