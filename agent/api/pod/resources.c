/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/resources.h"

Aggregate pod_aggregate(const PodSpec *spec, Bound bound, const char *name) {
        Aggregate result = {};
        Quantity running = {};

        /* Init containers come first, so while they are visited "running" holds only earlier sidecars. */
        FOREACH_ITEM(container, spec->containers) {
                const ResourceList *list = &container->resources.bounds[bound];
                Quantity with_container = quantity_add(running, resource_get(list, name));

                result.named = result.named || resource_find(list, name);
                if (container->kind != CONTAINER_INIT)
                        running = with_container;
                else if (with_container.nanos > result.total.nanos) {
                        result.total = with_container;
                        result.peak = container;
                }
        }

        if (running.nanos >= result.total.nanos) {
                result.total = running;
                result.peak = NULL;
        }
        return result;
}

bool aggregate_includes(const Aggregate *aggregate, const ContainerSpec *container) {
        if (!aggregate->peak)
                return container->kind != CONTAINER_INIT;
        return container == aggregate->peak ||
               (container->kind == CONTAINER_SIDECAR && container < aggregate->peak);
}

Quantity pod_effective(const PodSpec *spec, Bound bound, const char *name) {
        const Resource *pod_level = resource_find(&spec->resources.bounds[bound], name);

        return pod_level ? pod_level->quantity : pod_aggregate(spec, bound, name).total;
}
