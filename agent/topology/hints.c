/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/hints.h"

#define FOREACH_MASK(mask, topology) \
        for (NumaMask mask = 1, _all = topology_all_nodes(topology); (mask) <= _all; (mask)++)

TopologyHints hints_new(Arena *arena, const Topology *topology) {
        assert(topology->nodes.count <= HINT_NODES_MAX);
        return (TopologyHints){ arena_new(arena, bool, NUMA_BIT(topology->nodes.count)),
                                (int) topology->nodes.count };
}

TopologyHints hints_from_capacity(Arena *arena, const Topology *topology, NumaCapacityList capacity,
                                  int64_t request) {
        TopologyHints hints = hints_new(arena, topology);

        FOREACH_MASK(mask, topology) {
                int64_t total = 0, usable = 0;
                bool leaves_reusable = false;

                FOREACH_ITEM(item, capacity)
                        if (item->nodes & mask) {
                                total += item->total;
                                usable += item->free + item->reusable;
                        } else if (item->nodes != 0 && item->reusable > 0)
                                leaves_reusable = true;

                if (total >= request)
                        hints.preferred_width = MIN(hints.preferred_width, numa_mask_width(mask));
                if (hints.fits)
                        hints.fits[mask] = usable >= request && !leaves_reusable;
        }
        return hints;
}

NumaAffinity hints_best_superset(const Topology *topology, const TopologyHints *hints, NumaMask nodes) {
        NumaMask best = 0;

        FOREACH_MASK(mask, topology)
                if (hints->fits[mask] && (mask & nodes) == nodes &&
                    (best == 0 || numa_mask_width(mask) < numa_mask_width(best)))
                        best = mask;
        return (NumaAffinity){ best, best != 0 && numa_mask_width(best) == hints->preferred_width };
}

static int distance_sum(const Topology *topology, NumaMask mask) {
        int sum = 0;

        FOREACH_NUMA(from, mask)
                FOREACH_NUMA(to, mask)
                        sum += topology->nodes.items[from].distances[to];
        return sum;
}

/* Whether a mask beats a lower one of the same width. */
static bool is_closer(const Topology *topology, const TopologyPolicies *policies, NumaMask mask,
                      NumaMask lower) {
        return policies->prefer_closest_nodes && policies->alignment != TOPOLOGY_SINGLE_NUMA_NODE &&
               distance_sum(topology, mask) < distance_sum(topology, lower);
}

/* The best mask that every resource prefers, or 0. */
static NumaMask best_preferred(const Topology *topology, const TopologyPolicies *policies,
                               TopologyHintsList list) {
        NumaMask best = 0;

        FOREACH_MASK(mask, topology) {
                bool is_preferred =
                        policies->alignment != TOPOLOGY_SINGLE_NUMA_NODE || numa_mask_width(mask) == 1;

                FOREACH_ITEM(hints, list)
                        is_preferred = is_preferred && hints->fits[mask] &&
                                       numa_mask_width(mask) == hints->preferred_width;
                if (is_preferred && (best == 0 || is_closer(topology, policies, mask, best)))
                        best = mask;
        }
        return best;
}

/* With sign 1, makes each entry the sum over its mask's supersets. With -1, undoes that. */
static void sum_supersets(int64_t *table, size_t n_nodes, int sign) {
        for (NumaMask bit = 1; bit < NUMA_BIT(n_nodes); bit <<= 1)
                for (NumaMask mask = bit; mask < NUMA_BIT(n_nodes); mask = (mask + 1) | bit)
                        table[mask ^ bit] += sign * table[mask];
}

/* Replaces the masks that are set in "merged" with their intersections with the resource's masks. The pairs
 * whose intersection includes a mask are the pairs of its supersets, so the sums multiply. */
static void intersect(int64_t *merged, int64_t *scratch, const TopologyHints *hints, size_t n_nodes) {
        for (NumaMask mask = 0; mask < NUMA_BIT(n_nodes); mask++) {
                merged[mask] = merged[mask] > 0;
                scratch[mask] = hints->fits[mask];
        }
        sum_supersets(merged, n_nodes, 1);
        sum_supersets(scratch, n_nodes, 1);
        for (NumaMask mask = 0; mask < NUMA_BIT(n_nodes); mask++)
                merged[mask] *= scratch[mask];
        sum_supersets(merged, n_nodes, -1);
}

/* Lower is better: the wanted width, then the widest below it, then the narrowest above it. */
static int rank_width(NumaMask mask, int wanted) {
        return numa_mask_width(mask) <= wanted ? wanted - numa_mask_width(mask) : numa_mask_width(mask);
}

/* The best intersection of one mask of each resource that has any. */
static int best_compromise(const Topology *topology, const TopologyPolicies *policies,
                           TopologyHintsList list, NumaMask *ret) {
        size_t n_nodes = topology->nodes.count;
        _cleanup_free_ int64_t *merged = calloc(NUMA_BIT(n_nodes + 1), sizeof(int64_t));
        NumaMask best = 0;
        int wanted = 0;

        if (!merged)
                return -ENOMEM;
        merged[topology_all_nodes(topology)] = 1;
        FOREACH_ITEM(hints, list) {
                int narrowest = numa_mask_width(hints_best_superset(topology, hints, 0).nodes);

                wanted = MAX(wanted, narrowest);
                if (narrowest > 0)
                        intersect(merged, merged + NUMA_BIT(n_nodes), hints, n_nodes);
        }

        FOREACH_MASK(mask, topology)
                if (merged[mask] > 0 && (best == 0 || rank_width(mask, wanted) < rank_width(best, wanted) ||
                                         (numa_mask_width(mask) == numa_mask_width(best) &&
                                          is_closer(topology, policies, mask, best))))
                        best = mask;
        *ret = best ?: topology_all_nodes(topology);
        return 0;
}

int hints_merge(const Topology *topology, const TopologyPolicies *policies, TopologyHintsList list,
                NumaAffinity *ret) {
        NumaMask nodes =
                list.count == 0 ? topology_all_nodes(topology) : best_preferred(topology, policies, list);

        *ret = (NumaAffinity){ nodes, .is_preferred = nodes != 0 };
        if (policies->alignment == TOPOLOGY_SINGLE_NUMA_NODE && nodes == topology_all_nodes(topology))
                ret->nodes = 0;
        return ret->is_preferred ? 0 : best_compromise(topology, policies, list, &ret->nodes);
}
