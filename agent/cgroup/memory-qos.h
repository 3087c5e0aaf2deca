/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a memory request protects a cgroup from reclaim, where it is throttled, and how much swap it gets. */
#pragma once

#include "api/pod/qos.h"
#include "config/config.h"
#include "node/machine.h"

/* Reclaim takes memory below memory.low only when nothing else is left, and below memory.min never. A value
 * counts only as far as the ancestors have it too. */
typedef struct MemoryProtection {
        int64_t min_bytes, low_bytes;
} MemoryProtection;

/* For the cgroup of a pod that requests this much, or for one above pods of that class that do
 * so together. */
MemoryProtection request_protection(int64_t request_bytes, QosClass qos, const MemoryConfig *config);

/* How much of the machine's page cache the pod tree's memory.low must leave unprotected. */
int64_t unprotected_cache_bytes(int64_t machine_bytes);

/* For the top of the pod tree. host_bytes is what cannot be reclaimed outside the pods. */
MemoryProtection tree_protection(int64_t guaranteed_bytes, int64_t burstable_bytes, int64_t machine_bytes,
                                 int64_t host_bytes, const MemoryConfig *config);

/* Only MemoryQoS gives a container values of its own. Otherwise a pod's containers share its protection. */
MemoryProtection container_protection(const PodSpec *pod, const ContainerSpec *container,
                                      const MemoryConfig *config);

/* memory.high, or 0 for none. The node's allocatable memory stands in for a missing limit. */
int64_t container_memory_high(const ContainerSpec *container, const MemoryConfig *config,
                              int64_t allocatable_bytes, int64_t page_bytes);

/* memory.swap.max. */
int64_t container_swap_max(const PodSpec *pod, const ContainerSpec *container, const Config *config,
                           const Machine *machine);
