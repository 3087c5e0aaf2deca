/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/memory-qos.h"

MemoryProtection request_protection(int64_t request_bytes, QosClass qos, const MemoryConfig *config) {
        bool is_tiered = config->reservation_policy == RESERVATION_TIERED;
        bool has_min = config->has_qos && (config->reservation_policy == RESERVATION_UNSET ||
                                           (is_tiered && qos == QOS_GUARANTEED));

        return (MemoryProtection){
                .min_bytes = has_min ? request_bytes : 0,
                .low_bytes = config->protects_requests || (is_tiered && !has_min) ? request_bytes : 0,
        };
}

int64_t unprotected_cache_bytes(int64_t machine_bytes) {
        return CLAMP(256 * MIB, machine_bytes / 64, machine_bytes / 8);
}

/* As with the kubelet, the tree's memory.min covers the Burstable pods too, even where they have none.
 *
 * The kernel lends the unused part of memory.low to any page cache in the tree. If that covered all that the
 * tree can hold, a pod that reads a large file would lose no page, and systemd, the runtime and logins would
 * lose all of theirs. */
MemoryProtection tree_protection(int64_t guaranteed_bytes, int64_t burstable_bytes, int64_t machine_bytes,
                                 int64_t host_bytes, const MemoryConfig *config) {
        MemoryProtection protection =
                request_protection(MIN(guaranteed_bytes, INT64_MAX - burstable_bytes) + burstable_bytes,
                                   QOS_GUARANTEED, config);
        int64_t most = MAX(machine_bytes - host_bytes - unprotected_cache_bytes(machine_bytes), 0);

        protection.low_bytes = MIN(protection.low_bytes, most / MIB * MIB);
        return protection;
}

static int64_t own_memory(const ContainerSpec *container, Bound bound) {
        return quantity_to_units(resource_get(&container->resources.bounds[bound], RESOURCE_MEMORY));
}

MemoryProtection container_protection(const PodSpec *pod, const ContainerSpec *container,
                                      const MemoryConfig *config) {
        MemoryConfig of_kubelet = *config;

        of_kubelet.protects_requests = false;
        return request_protection(own_memory(container, BOUND_REQUEST), pod_qos_class(pod), &of_kubelet);
}

int64_t container_memory_high(const ContainerSpec *container, const MemoryConfig *config,
                              int64_t allocatable_bytes, int64_t page_bytes) {
        int64_t request = own_memory(container, BOUND_REQUEST), limit = own_memory(container, BOUND_LIMIT);
        double high = (double) request +
                      (double) ((limit ?: allocatable_bytes) - request) * config->throttling_factor;
        int64_t pages = (int64_t) (high / (double) page_bytes);

        if (!config->has_qos || request == limit || pages > INT64_MAX / page_bytes)
                return 0;
        return pages * page_bytes > request ? pages * page_bytes : 0;
}

/* The kubelet gives no swap to critical pods, which to it include all static pods. Without a cluster every
 * pod is static, so there only the priority counts. */
int64_t container_swap_max(const PodSpec *pod, const ContainerSpec *container, const Config *config,
                           const Machine *machine) {
        bool is_critical =
                pod->priority.value >= PRIORITY_SYSTEM_CRITICAL || (config->kubeconfig && !pod->assigned);
        int64_t request = own_memory(container, BOUND_REQUEST);

        if (!config->memory.has_limited_swap || is_critical || pod_qos_class(pod) != QOS_BURSTABLE ||
            request == own_memory(container, BOUND_LIMIT) || request > machine->memory_bytes)
                return 0;
        return (int64_t) ((double) request / (double) machine->memory_bytes * (double) machine->swap.bytes);
}
