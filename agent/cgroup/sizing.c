/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/sizing.h"

#include <inttypes.h>

#include "api/pod/resources.h"
#include "base/text.h"

#define SHARES_MIN 2
#define SHARES_MAX 262144
#define QUOTA_MIN_USEC 1000
#define QUOTA_MAX_USEC ((INT64_C(1) << 44) - 1) /* the kernel's */

int64_t cpu_shares_from_millis(int64_t millis) {
        return CLAMP(MIN(millis, SHARES_MAX) * 1024 / 1000, SHARES_MIN, SHARES_MAX);
}

int64_t cpu_quota_from_millis(int64_t millis) {
        const int64_t usec_per_milli = CPU_PERIOD_USEC / 1000;

        if (millis == 0 || millis > QUOTA_MAX_USEC / usec_per_milli)
                return UNLIMITED;
        return MAX(millis * usec_per_milli, QUOTA_MIN_USEC);
}

int64_t cpu_weight_from_shares(int64_t shares) {
        return 1 + (shares - SHARES_MIN) * 9999 / (SHARES_MAX - SHARES_MIN);
}

int64_t cpu_quota_for_systemd(int64_t quota_usec) {
        return quota_usec == UNLIMITED ? UNLIMITED : roundup(quota_usec, CPU_PERIOD_USEC / 100);
}

LimitText limit_format(int64_t limit) {
        LimitText result = { "max" };

        if (limit != UNLIMITED)
                (void) TEXT_FORMAT(result.text, "%" PRIi64, limit);
        return result;
}

LimitText cpu_max_format(int64_t quota_usec) {
        LimitText result;

        (void) TEXT_FORMAT(result.text, "%s %" PRIi64, limit_format(quota_usec).text, CPU_PERIOD_USEC);
        return result;
}

LimitText hugetlb_size_name(int64_t page_bytes) {
        int64_t unit = page_bytes >= GIB ? GIB : page_bytes >= MIB ? MIB : KIB;
        LimitText result;

        (void) TEXT_FORMAT(result.text, "%" PRIi64 "%s", page_bytes / unit,
                           unit == GIB   ? "GB"
                           : unit == MIB ? "MB"
                                         : "KB");
        return result;
}

LimitText hugetlb_file_name(int64_t page_bytes) {
        LimitText result;

        (void) TEXT_FORMAT(result.text, "hugetlb.%s.max", hugetlb_size_name(page_bytes).text);
        return result;
}

static LimitText whole_pages(int64_t bytes, int64_t page_bytes) {
        return limit_format(bytes > UNLIMITED - page_bytes ? UNLIMITED : bytes / page_bytes * page_bytes);
}

size_t cgroup_limits_to_values(const CgroupLimits *limits, CgroupDriver driver, int64_t page_bytes,
                               CgroupValue ret[static CGROUP_VALUES_MAX]) {
        int64_t quota = driver == CGROUP_DRIVER_SYSTEMD ? cpu_quota_for_systemd(limits->cpu_quota_usec)
                                                        : limits->cpu_quota_usec;
        size_t count = 0;

        ret[count++] = (CgroupValue){ { "memory.max" }, whole_pages(limits->memory_bytes, page_bytes) };
        ret[count++] =
                (CgroupValue){ { "cpu.weight" }, limit_format(cpu_weight_from_shares(limits->cpu_shares)) };
        ret[count++] = (CgroupValue){ { "cpu.max" }, cpu_max_format(quota) };
        ret[count++] = (CgroupValue){ { "pids.max" }, limit_format(limits->pids) };
        ret[count++] =
                (CgroupValue){ { "memory.min" }, whole_pages(limits->protection.min_bytes, page_bytes) };
        ret[count++] =
                (CgroupValue){ { "memory.low" }, whole_pages(limits->protection.low_bytes, page_bytes) };
        for (const HugetlbLimit *huge = limits->hugetlb; huge < limits->hugetlb + limits->n_hugetlb; huge++)
                ret[count++] = (CgroupValue){ hugetlb_file_name(huge->page_bytes),
                                              whole_pages(huge->max_bytes, huge->page_bytes) };
        return count;
}

const ContainerSpec *pod_unlimited_container(const PodSpec *spec, const char *resource) {
        bool earlier_sidecar = false;

        if (resource_get(&spec->resources.bounds[BOUND_LIMIT], resource).nanos > 0)
                return NULL;

        /* As with the kubelet, an init container counts as limited if a sidecar before it is. */
        FOREACH_ITEM(container, spec->containers) {
                bool limited = resource_get(&container->resources.bounds[BOUND_LIMIT], resource).nanos > 0;

                if (!limited && (container->kind == CONTAINER_REGULAR || !earlier_sidecar))
                        return container;
                earlier_sidecar = earlier_sidecar || container->kind == CONTAINER_SIDECAR;
        }
        return NULL;
}

Quantity pod_request(const PodSpec *spec, const char *resource) {
        return quantity_add(pod_effective(spec, BOUND_REQUEST, resource),
                            resource_get(&spec->overhead, resource));
}

Quantity pod_limit(const PodSpec *spec, const char *resource) {
        Quantity limit = pod_effective(spec, BOUND_LIMIT, resource);

        if (limit.nanos == 0 || pod_unlimited_container(spec, resource))
                return (Quantity){};
        return quantity_add(limit, resource_get(&spec->overhead, resource));
}

/* The CPU and memory managers serve only Guaranteed pods without pod-level resources. */
static bool can_be_pinned(const PodSpec *spec, const ContainerSpec *container) {
        return container->kind != CONTAINER_EPHEMERAL && pod_qos_class(spec) == QOS_GUARANTEED &&
               spec->resources.bounds[BOUND_REQUEST].count + spec->resources.bounds[BOUND_LIMIT].count == 0;
}

int64_t container_exclusive_cpus(const PodSpec *spec, const ContainerSpec *container,
                                 const TopologyPolicies *policies) {
        int64_t millis =
                quantity_to_millis(resource_get(&container->resources.bounds[BOUND_REQUEST], RESOURCE_CPU));

        return policies->pins_cpus && millis % 1000 == 0 && can_be_pinned(spec, container) ? millis / 1000
                                                                                           : 0;
}

bool container_has_pinned_memory(const PodSpec *spec, const ContainerSpec *container,
                                 const TopologyPolicies *policies) {
        return policies->pins_memory && can_be_pinned(spec, container);
}

bool pod_has_exclusive_cpus(const PodSpec *spec, const TopologyPolicies *policies) {
        FOREACH_ITEM(container, spec->containers)
                if (container_exclusive_cpus(spec, container, policies) > 0)
                        return true;
        return false;
}

bool pod_is_pinned(const PodSpec *spec, const TopologyPolicies *policies) {
        return pod_has_exclusive_cpus(spec, policies) ||
               container_has_pinned_memory(spec, spec->containers.items, policies);
}

static CgroupLimits make_limits(int64_t cpu_request_millis, const Machine *machine) {
        CgroupLimits limits = {
                .cpu_shares = cpu_shares_from_millis(cpu_request_millis),
                .cpu_quota_usec = UNLIMITED,
                .memory_bytes = UNLIMITED,
                .pids = UNLIMITED,
                .n_hugetlb = machine->n_hugepages,
        };

        for (size_t i = 0; i < machine->n_hugepages; i++)
                limits.hugetlb[i] = (HugetlbLimit){ machine->hugepages[i].page_bytes, UNLIMITED };
        return limits;
}

/* Here, as in a manifest, a limit of zero is none. */
static void set_cpu_and_memory_limits(CgroupLimits *limits, Quantity cpu, Quantity memory,
                                      const Config *config) {
        if (config->cpu_quota)
                limits->cpu_quota_usec = cpu_quota_from_millis(quantity_to_millis(cpu));
        limits->memory_bytes = quantity_to_units(memory) ?: UNLIMITED;
}

CgroupLimits pod_limits(const PodSpec *spec, const Config *config, const Machine *machine) {
        bool best_effort = pod_qos_class(spec) == QOS_BEST_EFFORT;
        CgroupLimits limits =
                make_limits(best_effort ? 0 : quantity_to_millis(pod_request(spec, RESOURCE_CPU)), machine);

        set_cpu_and_memory_limits(&limits, pod_limit(spec, RESOURCE_CPU), pod_limit(spec, RESOURCE_MEMORY),
                                  config);
        /* Exclusive CPUs are a limit already, and a quota on top of it would only throttle. */
        if (pod_has_exclusive_cpus(spec, &config->topology.policies))
                limits.cpu_quota_usec = UNLIMITED;
        if (!best_effort)
                limits.protection = request_protection(quantity_to_units(pod_request(spec, RESOURCE_MEMORY)),
                                                       pod_qos_class(spec), &config->memory);
        if (config->pod_pids_limit > 0)
                limits.pids = config->pod_pids_limit;
        for (HugetlbLimit *huge = limits.hugetlb; huge < limits.hugetlb + limits.n_hugetlb; huge++)
                huge->max_bytes =
                        quantity_to_units(pod_request(spec, resource_hugepage_name(huge->page_bytes).text));
        return limits;
}

static Quantity container_limit(const PodSpec *spec, const ContainerSpec *container, const char *resource) {
        Quantity own = resource_get(&container->resources.bounds[BOUND_LIMIT], resource);

        return own.nanos > 0 ? own : resource_get(&spec->resources.bounds[BOUND_LIMIT], resource);
}

CgroupLimits container_limits(const PodSpec *spec, const ContainerSpec *container, const Config *config,
                              const Machine *machine) {
        const Resource *cpu_request =
                resource_find(&container->resources.bounds[BOUND_REQUEST], RESOURCE_CPU);
        Quantity cpu_limit = container_limit(spec, container, RESOURCE_CPU);
        CgroupLimits limits =
                make_limits(quantity_to_millis(cpu_request ? cpu_request->quantity : cpu_limit), machine);

        set_cpu_and_memory_limits(&limits, cpu_limit, container_limit(spec, container, RESOURCE_MEMORY),
                                  config);
        if (container_exclusive_cpus(spec, container, &config->topology.policies) > 0)
                limits.cpu_quota_usec = UNLIMITED;
        for (HugetlbLimit *huge = limits.hugetlb; huge < limits.hugetlb + limits.n_hugetlb; huge++)
                huge->max_bytes = quantity_to_units(
                        container_limit(spec, container, resource_hugepage_name(huge->page_bytes).text));
        return limits;
}

static Quantity reserved(const Config *config, const char *resource) {
        return quantity_add(resource_get(&config->kube_reserved.amounts, resource),
                            resource_get(&config->system_reserved.amounts, resource));
}

int64_t reserved_memory_bytes(const Config *config) {
        return quantity_to_units(reserved(config, RESOURCE_MEMORY));
}

int64_t reserved_cpu_millis(const Config *config) {
        return quantity_to_millis(reserved(config, RESOURCE_CPU));
}

static Allocatable unreserved(const Config *config, const Machine *machine) {
        return (Allocatable){
                .cpu_millis = MAX(machine->cpu_millis - reserved_cpu_millis(config), 0),
                .memory_bytes = MAX(machine->memory_bytes - reserved_memory_bytes(config), 0),
        };
}

static int64_t memory_threshold(const Config *config, const Machine *machine) {
        return threshold_amount(&config->eviction.signals[SIGNAL_MEMORY].hard, machine->memory_bytes);
}

CgroupLimits tree_limits(const Config *config, const Machine *machine) {
        const Config *reservations = config->enforce_allocatable ? config : &(const Config){};
        Allocatable left = unreserved(reservations, machine);
        CgroupLimits limits = make_limits(left.cpu_millis, machine);

        limits.memory_bytes = left.memory_bytes;
        /* Eviction frees the whole threshold. With less than half of it free below a new limit, evicted pods
         * would be killed without their grace period. */
        limits.memory_margin_bytes = MIN(memory_threshold(config, machine), left.memory_bytes) / 2;
        limits.pids = MAX(machine->pids - quantity_to_units(reserved(reservations, "pid")), 0);
        return limits;
}

CgroupLimits qos_level_limits(int64_t cpu_request_millis, const Machine *machine) {
        return make_limits(cpu_request_millis, machine);
}

Allocatable node_allocatable(const Config *config, const Machine *machine) {
        Allocatable allocatable = unreserved(config, machine);

        if (!config->eviction.memory_threshold_is_implied && !config->allocatable_ignores_eviction)
                allocatable.memory_bytes -= memory_threshold(config, machine);
        for (size_t i = 0; i < machine->n_hugepages; i++)
                allocatable.memory_bytes -= machine->hugepages[i].total_bytes;
        allocatable.memory_bytes = MAX(allocatable.memory_bytes, 0);
        return allocatable;
}

static int64_t max_pods(const Config *config, const Machine *machine) {
        int64_t by_cores = config->pods_per_core * machine->cpu_millis / 1000;

        return by_cores > 0 ? MIN(by_cores, config->max_pods) : config->max_pods;
}

static ResourceList list_resources(Arena *arena, const Config *config, const Machine *machine,
                                   int64_t pods) {
        ResourceList list = {};

        (void) resource_add_missing(arena, &list, RESOURCE_CPU, quantity_from_millis(machine->cpu_millis));
        (void) resource_add_missing(arena, &list, RESOURCE_MEMORY,
                                    quantity_from_bytes(machine->memory_bytes));
        if (config->eviction.storage_limits)
                (void) resource_add_missing(arena, &list, RESOURCE_EPHEMERAL_STORAGE,
                                            quantity_from_bytes(machine->storage_bytes));
        (void) resource_add_missing(arena, &list, "pods", quantity_from_millis(pods * 1000));
        for (const HugepagePool *pool = machine->hugepages; pool < machine->hugepages + machine->n_hugepages;
             pool++)
                (void) resource_add_missing(arena, &list, resource_hugepage_name(pool->page_bytes).text,
                                            quantity_from_bytes(pool->total_bytes));
        return list;
}

ResourceList node_capacity_resources(Arena *arena, const Config *config, const Machine *machine) {
        return list_resources(arena, config, machine, max_pods(config, machine));
}

ResourceList node_allocatable_resources(Arena *arena, const Config *config, const Machine *machine) {
        Allocatable allocatable = node_allocatable(config, machine);
        Machine left = *machine;

        left.cpu_millis = allocatable.cpu_millis;
        left.memory_bytes = allocatable.memory_bytes;
        if (!config->allocatable_ignores_eviction)
                left.storage_bytes -= threshold_amount(&config->eviction.signals[SIGNAL_NODEFS].hard,
                                                       machine->storage_bytes);
        left.storage_bytes =
                MAX(left.storage_bytes - quantity_to_units(reserved(config, RESOURCE_EPHEMERAL_STORAGE)), 0);
        return list_resources(arena, config, &left, max_pods(config, machine));
}

int64_t memory_volume_bytes(const PodSpec *spec, const Volume *volume, const Config *config,
                            const Machine *machine) {
        int64_t bytes = MIN(node_allocatable(config, machine).memory_bytes,
                            pod_limits(spec, config, machine).memory_bytes);

        if (volume->size_limit.nanos > 0)
                bytes = MIN(bytes, quantity_to_units(volume->size_limit));
        return MAX(bytes, 1); /* tmpfs reads 0 as no limit */
}
