/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/resize.h"

ContainerResources container_resources_from_spec(const PodSpec *pod, const ContainerSpec *container,
                                                 const Config *config, const Machine *machine) {
        CgroupLimits limits = container_limits(pod, container, config, machine);

        return (ContainerResources){
                .known = true,
                .cpu_shares = limits.cpu_shares,
                .cpu_quota_usec = limits.cpu_quota_usec,
                .memory_bytes = limits.memory_bytes,
                .memory_request_bytes = quantity_to_units(
                        resource_get(&container->resources.bounds[BOUND_REQUEST], RESOURCE_MEMORY)),
        };
}

static int compare(int64_t before, int64_t after) {
        return (after > before) - (after < before);
}

/* -1 if the container's memory or CPU shrinks, 1 if it grows, else 0. The limit decides, unless only the
 * request changes. */
static int change_of(const ContainerState *container, bool memory) {
        const ContainerResources *has = &container->current.resources, *wants = &container->resources;

        if (container->current.state != RUN_RUNNING || !has->known ||
            container->spec->kind == CONTAINER_EPHEMERAL)
                return 0;
        if (memory)
                return compare(has->memory_bytes, wants->memory_bytes)
                               ?: compare(has->memory_request_bytes, wants->memory_request_bytes);
        return compare(has->cpu_quota_usec, wants->cpu_quota_usec)
                       ?: compare(has->cpu_shares, wants->cpu_shares);
}

bool container_restarts_to_resize(const ContainerState *container) {
        return (container->spec->restarts_for_memory && change_of(container, /* memory= */ true) != 0) ||
               (container->spec->restarts_for_cpu && change_of(container, /* memory= */ false) != 0);
}

const ContainerState *resize_next(const PodState *pod, ContainerResources *ret) {
        static const struct {
                bool memory;
                int change;
        } order[] = { { true, -1 }, { true, 1 }, { false, -1 }, { false, 1 } };

        for (size_t i = 0; i < ELEMENTSOF(order); i++)
                FOREACH_ITEM(container, pod->containers) {
                        if (change_of(container, order[i].memory) != order[i].change)
                                continue;

                        *ret = container->resources;
                        if (order[i].memory) {
                                ret->cpu_shares = container->current.resources.cpu_shares;
                                ret->cpu_quota_usec = container->current.resources.cpu_quota_usec;
                        }
                        return container;
                }
        return NULL;
}

void limits_raise(CgroupLimits *limits, const ContainerResources *floor) {
        if (!floor->known)
                return;
        limits->cpu_shares = MAX(limits->cpu_shares, floor->cpu_shares);
        limits->cpu_quota_usec = MAX(limits->cpu_quota_usec, floor->cpu_quota_usec);
        limits->memory_bytes = MAX(limits->memory_bytes, floor->memory_bytes);
}

bool resize_frees_room(const PodSpec *before, const PodSpec *after) {
        return pod_request(after, RESOURCE_CPU).nanos <= pod_request(before, RESOURCE_CPU).nanos &&
               pod_request(after, RESOURCE_MEMORY).nanos <= pod_request(before, RESOURCE_MEMORY).nanos;
}
