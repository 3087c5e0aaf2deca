/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/qos.h"

#include "api/pod/resources.h"

#define SCORE_GUARANTEED (-997)
#define SCORE_BEST_EFFORT 1000

const char *const qos_class_names[] = { "Guaranteed", "Burstable", "BestEffort", NULL };

static QosClass resources_qos_class(const Resources *resources) {
        static const char *const names[] = { RESOURCE_CPU, RESOURCE_MEMORY };
        bool any = false, guaranteed = true;

        for (size_t i = 0; i < ELEMENTSOF(names); i++) {
                __int128 request = resource_get(&resources->bounds[BOUND_REQUEST], names[i]).nanos;
                __int128 limit = resource_get(&resources->bounds[BOUND_LIMIT], names[i]).nanos;

                any = any || request > 0 || limit > 0;
                guaranteed = guaranteed && limit > 0 && request == limit;
        }
        return guaranteed ? QOS_GUARANTEED : any ? QOS_BURSTABLE : QOS_BEST_EFFORT;
}

QosClass pod_qos_class(const PodSpec *spec) {
        QosClass class = resources_qos_class(&spec->resources);

        if (spec->status_qos_class && text_index(qos_class_names, spec->status_qos_class) >= 0)
                return (QosClass) text_index(qos_class_names, spec->status_qos_class);

        /* Pod-level resources decide alone, if they name cpu or memory. */
        if (class != QOS_BEST_EFFORT)
                return class;

        /* No request is above its limit, so equal sums mean that each container's are equal. */
        FOREACH_ITEM(container, spec->containers) {
                QosClass own = resources_qos_class(&container->resources);

                class = container == spec->containers.items || own == class ? own : QOS_BURSTABLE;
        }
        return class;
}

static int64_t memory_request(const ContainerSpec *container) {
        return quantity_to_units(resource_get(&container->resources.bounds[BOUND_REQUEST], RESOURCE_MEMORY));
}

int64_t container_oom_request_bytes(const PodSpec *spec, const ContainerSpec *container) {
        int64_t pod_level_surplus =
                quantity_to_units(pod_effective(spec, BOUND_REQUEST, RESOURCE_MEMORY)) -
                quantity_to_units(pod_aggregate(spec, BOUND_REQUEST, RESOURCE_MEMORY).total);
        int64_t request = memory_request(container);

        /* A sidecar should not be killed before all of the containers that it serves. */
        if (container->kind == CONTAINER_SIDECAR) {
                int64_t smallest = INT64_MAX;

                FOREACH_ITEM(regular, spec->regular_containers)
                        smallest = MIN(smallest, memory_request(regular));
                request = MAX(request, smallest);
        }
        return request + pod_level_surplus / (int64_t) spec->containers.count;
}

bool pod_is_node_critical(const PodSpec *spec) {
        return streq(spec->priority_class_name, PRIORITY_CLASS_NODE_CRITICAL);
}

bool pod_is_critical(const PodSpec *spec) {
        return spec->priority.set ? spec->priority.value >= PRIORITY_SYSTEM_CRITICAL : !spec->assigned;
}

int container_oom_score_adj(const PodSpec *spec, const ContainerSpec *container, int64_t node_memory_bytes) {
        QosClass class = pod_qos_class(spec);
        __int128 score;

        if (class == QOS_GUARANTEED || pod_is_node_critical(spec))
                return SCORE_GUARANTEED;
        if (class == QOS_BEST_EFFORT)
                return SCORE_BEST_EFFORT;

        /* Above a Guaranteed container that uses all the memory, and below any BestEffort one. */
        score = 1000 - (__int128) 1000 * container_oom_request_bytes(spec, container) / node_memory_bytes;
        return (int) CLAMP(score, 1000 + SCORE_GUARANTEED, SCORE_BEST_EFFORT - 1);
}
