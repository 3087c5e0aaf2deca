/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values for each cgroup: the pod tree, its QoS levels, pods and containers. */
#pragma once

#include "cgroup/memory-qos.h"

#define UNLIMITED INT64_MAX
#define CPU_PERIOD_USEC INT64_C(100000)

typedef struct HugetlbLimit {
        int64_t page_bytes, max_bytes;
} HugetlbLimit;

/* Every limit may be UNLIMITED. */
typedef struct CgroupLimits {
        int64_t cpu_shares;
        int64_t cpu_quota_usec; /* in each CPU_PERIOD_USEC */
        int64_t memory_bytes;
        int64_t memory_margin_bytes; /* memory.max is lowered only if the usage is this far below it */
        int64_t pids;
        HugetlbLimit hugetlb[HUGEPAGE_SIZES_MAX];
        size_t n_hugetlb;
        MemoryProtection protection;
} CgroupLimits;

/* The cgroup values that an in-place resize changes. Zeroed, they are unknown. */
typedef struct ContainerResources {
        bool known;
        int64_t cpu_shares, cpu_quota_usec, memory_bytes, memory_request_bytes;
} ContainerResources;

int64_t cpu_shares_from_millis(int64_t millis);
int64_t cpu_quota_from_millis(int64_t millis);
int64_t cpu_weight_from_shares(int64_t shares);

/* Rounds a quota up to a whole percent of a CPU. systemd before 256 saves a quota rounded down to that, and
 * applies the saved value at its next reload. */
int64_t cpu_quota_for_systemd(int64_t quota_usec);

typedef struct LimitText {
        char text[48];
} LimitText;

/* As cgroup files have them: "max" or a number; "max 100000"; "hugetlb.2MB.max"; "2MB". */
LimitText limit_format(int64_t limit);
LimitText cpu_max_format(int64_t quota_usec);
LimitText hugetlb_file_name(int64_t page_bytes);
LimitText hugetlb_size_name(int64_t page_bytes);

typedef struct CgroupValue {
        LimitText file, text;
} CgroupValue;

#define CGROUP_VALUES_MAX (6 + HUGEPAGE_SIZES_MAX)

/* What a cgroup's files contain once the limits are applied, memory.max first. Returns their number. */
size_t cgroup_limits_to_values(const CgroupLimits *limits, CgroupDriver driver, int64_t page_bytes,
                               CgroupValue ret[static CGROUP_VALUES_MAX]);

/* The container whose lack of a limit leaves the whole pod without one, or NULL. */
const ContainerSpec *pod_unlimited_container(const PodSpec *spec, const char *resource);

/* The effective request plus overhead. */
Quantity pod_request(const PodSpec *spec, const char *resource);

/* The effective limit plus overhead. Zero if the pod has none: overhead never makes a limit. */
Quantity pod_limit(const PodSpec *spec, const char *resource);

/* How many CPUs the CPU manager gives to the container alone. With 0, the container uses the shared pool. */
int64_t container_exclusive_cpus(const PodSpec *spec, const ContainerSpec *container,
                                 const TopologyPolicies *policies);
/* Whether the memory manager confines the container's memory to NUMA nodes that it chooses. */
bool container_has_pinned_memory(const PodSpec *spec, const ContainerSpec *container,
                                 const TopologyPolicies *policies);
bool pod_has_exclusive_cpus(const PodSpec *spec, const TopologyPolicies *policies);
/* Whether any container has exclusive CPUs or pinned memory. */
bool pod_is_pinned(const PodSpec *spec, const TopologyPolicies *policies);

CgroupLimits pod_limits(const PodSpec *spec, const Config *config, const Machine *machine);
CgroupLimits container_limits(const PodSpec *spec, const ContainerSpec *container, const Config *config,
                              const Machine *machine);

/* systemReserved plus kubeReserved. */
int64_t reserved_memory_bytes(const Config *config);
int64_t reserved_cpu_millis(const Config *config);

/* The top of the pod tree: capacity less the reservations. */
CgroupLimits tree_limits(const Config *config, const Machine *machine);

/* A QoS level whose pods request this much CPU in all. */
CgroupLimits qos_level_limits(int64_t cpu_request_millis, const Machine *machine);

typedef struct Allocatable {
        int64_t cpu_millis, memory_bytes;
} Allocatable;

/* The node's allocatable resources. Memory is the tree's limit less eviction threshold and huge pages. */
Allocatable node_allocatable(const Config *config, const Machine *machine);

/* As a Node's status lists them, "pods" included. They set arena->exhausted when out of memory. */
ResourceList node_capacity_resources(Arena *arena, const Config *config, const Machine *machine);
ResourceList node_allocatable_resources(Arena *arena, const Config *config, const Machine *machine);

/* The size of a memory-backed emptyDir. */
int64_t memory_volume_bytes(const PodSpec *spec, const Volume *volume, const Config *config,
                            const Machine *machine);
