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
        const NodeSpec *node_spec = object ? &object->node : &(const NodeSpec){};
        StringMap own_labels = node_own_labels(arena, name, config);
        NodeInfo info = {
                .name = name,
                .labels = object ? object->metadata.labels : (StringMap){},
                .taints.items = arena_new(arena, Taint, config->taints.count + node_spec->taints.count + 1),
                .allocatable = node_allocatable_resources(arena, config, machine),
        };

        string_map_add_missing(arena, &info.labels, &own_labels);
        if (!info.taints.items)
                return info;

        FOREACH_ITEM(taint, config->taints)
                info.taints.items[info.taints.count++] = *taint;
        FOREACH_ITEM(taint, node_spec->taints)
                info.taints.items[info.taints.count++] = *taint;
        if (node_spec->unschedulable)
                info.taints.items[info.taints.count++] = taint_unschedulable;
        return info;
}
