/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/node-info.h"

#include "cgroup/sizing.h"

StringMap node_own_labels(Arena *arena, const char *name, const Config *config) {
        StringPair well_known[] = {
                { "kubernetes.io/hostname", name },
                { "kubernetes.io/os", NODE_OS },
                { "kubernetes.io/arch", NODE_ARCHITECTURE },
                { "beta.kubernetes.io/os", NODE_OS },
                { "beta.kubernetes.io/arch", NODE_ARCHITECTURE },
        };
        StringMap labels = config->node_labels;

        string_map_add_missing(arena, &labels, &(StringMap){ well_known, ELEMENTSOF(well_known) });
        return labels;
}

NodeInfo node_info_standalone(Arena *arena, const char *name, const Config *config, const Machine *machine,
                              const LocalPolicy *policy) {
        const PolicyObject *object = local_policy_find(policy, KIND_NODE, NULL, name);
        const NodeSpec *traits = object ? &object->node : &(const NodeSpec){};
        StringMap own_labels = node_own_labels(arena, name, config);
        NodeInfo offer = {
                .name = name,
                .labels = object ? object->metadata.labels : (StringMap){},
                .taints.items = arena_new(arena, Taint, config->taints.count + traits->taints.count + 1),
                .allocatable = node_allocatable_resources(arena, config, machine),
        };

        string_map_add_missing(arena, &offer.labels, &own_labels);
        if (!offer.taints.items)
                return offer;

        FOREACH_ITEM(taint, config->taints)
                offer.taints.items[offer.taints.count++] = *taint;
        FOREACH_ITEM(taint, traits->taints)
                offer.taints.items[offer.taints.count++] = *taint;
        if (traits->unschedulable)
                offer.taints.items[offer.taints.count++] = taint_unschedulable;
        return offer;
}
