/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "topology/cpu-selection.h"

/* A selection that is under way. */
typedef struct CpuSelection {
        const Topology *topology;
        CpuSet available, taken;
        int n_needed;
} CpuSelection;

/* The groups of one level, in the order in which they are tried. */
typedef struct CpuGroupOrder {
        const CpuGroup *items[CPUS_MAX];
        size_t count;
} CpuGroupOrder;

static void take(CpuSelection *selection, const CpuSet *cpus) {
        selection->taken = cpuset_union(&selection->taken, cpus);
        selection->available = cpuset_difference(&selection->available, cpus);
        selection->n_needed -= cpuset_count(cpus);
}

/* The fullest group comes first, so that emptier ones stay whole for later containers. */
static int compare_groups(const void *a, const void *b, void *available) {
        const CpuGroup *x = *(const CpuGroup *const *) a, *y = *(const CpuGroup *const *) b;

        return cpuset_count_common(&x->cpus, available) - cpuset_count_common(&y->cpus, available)
                       ?: x->id - y->id;
}

/* The level that holds the other of socket and NUMA node. */
static CpuLevel outer_level(const Topology *topology) {
        return topology->levels[LEVEL_SOCKET].count >= topology->levels[LEVEL_NUMA_NODE].count
                       ? LEVEL_NUMA_NODE
                       : LEVEL_SOCKET;
}

static CpuLevel inner_level(const Topology *topology) {
        return outer_level(topology) == LEVEL_SOCKET ? LEVEL_NUMA_NODE : LEVEL_SOCKET;
}

/* Lists the groups that have available CPUs: first those within the first group of the level above. */
static void order_groups(const CpuSelection *selection, CpuLevel level, CpuGroupOrder *ret) {
        const Topology *topology = selection->topology;
        CpuSet unlisted = selection->available;
        const CpuGroup machine = { .cpus = topology->cpus };
        CpuGroupOrder parents = { { &machine }, 1 };

        if (level != outer_level(topology))
                order_groups(selection,
                             level == LEVEL_CORE           ? inner_level(topology)
                             : level == LEVEL_UNCORE_CACHE ? LEVEL_NUMA_NODE
                                                           : outer_level(topology),
                             &parents);

        ret->count = 0;
        for (size_t i = 0; i < parents.count; i++) {
                CpuSet within = cpuset_intersection(&parents.items[i]->cpus, &unlisted);
                size_t first = ret->count;

                FOREACH_ITEM(group, topology->levels[level])
                        if (cpuset_count_common(&group->cpus, &within) > 0) {
                                ret->items[ret->count++] = group;
                                unlisted = cpuset_difference(&unlisted, &group->cpus);
                        }
                qsort_r(ret->items + first, ret->count - first, sizeof(CpuGroup *), compare_groups,
                        (void *) &selection->available);
        }
}

/* Where cores or sockets differ in size, the kubelet counts only those of the average size as whole. */
static void take_whole_groups(CpuSelection *selection, CpuLevel level) {
        CpuGroupOrder order;

        order_groups(selection, level, &order);
        for (size_t i = 0; i < order.count; i++) {
                const CpuSet *cpus = &order.items[i]->cpus;
                int size = cpuset_count(cpus);

                if (size <= selection->n_needed && cpuset_is_subset(cpus, &selection->available) &&
                    ((level != LEVEL_CORE && level != LEVEL_SOCKET) ||
                     size == topology_group_size(selection->topology, level)))
                        take(selection, cpus);
        }
}

/* Takes all that is needed from the cache's first cores, or else nothing. */
static void take_part_of_cache(CpuSelection *selection, const CpuGroup *cache) {
        int per_core = topology_group_size(selection->topology, LEVEL_CORE), last = -1;
        int n_cores = DIV_ROUND_UP(selection->n_needed, per_core);
        CpuSet left = cpuset_intersection(&cache->cpus, &selection->available), part = {}, extra = {};

        FOREACH_ITEM(core, selection->topology->levels[LEVEL_CORE]) {
                CpuSet of_core = cpuset_intersection(&core->cpus, &left);

                if (!cpuset_is_empty(&of_core) && n_cores-- > 0)
                        part = cpuset_union(&part, &of_core);
        }

        FOREACH_CPU(cpu, &part)
                last = cpu;
        if (selection->n_needed % 2 == 1 && cpuset_count(&part) > selection->n_needed)
                cpuset_add(&extra, last);
        part = cpuset_difference(&part, &extra);
        if (cpuset_count(&part) == selection->n_needed)
                take(selection, &part);
}

static void take_from_caches(CpuSelection *selection) {
        CpuGroupOrder order;

        order_groups(selection, LEVEL_UNCORE_CACHE, &order);
        for (size_t i = 0; i < order.count && selection->n_needed > 0; i++) {
                if (selection->n_needed >= topology_group_size(selection->topology, LEVEL_UNCORE_CACHE))
                        take_whole_groups(selection, LEVEL_UNCORE_CACHE);
                take_part_of_cache(selection, order.items[i]);
        }
}

static void take_threads(CpuSelection *selection) {
        CpuGroupOrder order;

        order_groups(selection, LEVEL_CORE, &order);
        for (size_t i = 0; i < order.count; i++)
                FOREACH_CPU(cpu, &order.items[i]->cpus)
                        if (selection->n_needed > 0 && cpuset_has(&selection->available, cpu)) {
                                cpuset_add(&selection->taken, cpu);
                                selection->n_needed--;
                        }
}

static CpuSet select_packed(const Topology *topology, const CpuSet *available, int count,
                            bool prefers_cache) {
        CpuSelection selection = { topology, *available, .n_needed = count };

        take_whole_groups(&selection, outer_level(topology));
        take_whole_groups(&selection, inner_level(topology));
        if (prefers_cache)
                take_from_caches(&selection);
        take_whole_groups(&selection, LEVEL_CORE);
        take_threads(&selection);
        return selection.taken;
}

/* The search for the NUMA nodes over which to distribute CPUs. Bit N of a mask stands for free[N]. The best
 * choice leaves the nodes' free CPUs most even, which is to say with the least sum of squares. */
typedef struct NumaDistribution {
        int free[NUMA_NODES_MAX];
        int n_nodes, count, step; /* CPUs are given in multiples of the step */

        int64_t best_squares;
        int best_shares[NUMA_NODES_MAX], best_even_share;
} NumaDistribution;

/* Goes through the subsets of "from" with one width, in lexicographic order. Start with *subset at 0. */
static bool next_combination(NumaMask from, int width, NumaMask *subset) {
        NumaMask kept = *subset, candidates = from;

        /* Drops members from the top until enough others lie above the last one dropped. */
        while (kept != 0) {
                NumaMask top = NUMA_BIT(63 - __builtin_clzll(kept));

                kept &= ~top;
                candidates = from & ~(top | (top - 1));
                if (numa_mask_width(kept | candidates) >= width)
                        break;
        }
        for (; numa_mask_width(kept) < width && candidates != 0; candidates &= candidates - 1)
                kept |= candidates & -candidates;
        *subset = kept;
        return numa_mask_width(kept) == width;
}

static int64_t squares_left(const NumaDistribution *search, const int *shares) {
        int64_t sum = 0;

        for (int i = 0; i < search->n_nodes; i++)
                sum += (int64_t) (search->free[i] - shares[i]) * (search->free[i] - shares[i]);
        return sum;
}

/* The least that any way to hand the remainder to these nodes can leave. */
static int64_t least_squares_left(const NumaDistribution *search, const int *even, NumaMask nodes,
                                  int remainder) {
        int shares[NUMA_NODES_MAX];

        memcpy(shares, even, sizeof(shares));
        for (; remainder > 0; remainder -= search->step) {
                size_t emptiest = (size_t) __builtin_ctzll(nodes);

                FOREACH_NUMA(i, nodes)
                        if (search->free[i] - shares[i] > search->free[emptiest] - shares[emptiest])
                                emptiest = i;
                shares[emptiest] += search->step;
        }
        return squares_left(search, shares);
}

/* Hands the remainder to these nodes in turn, and keeps the result if it is the best so far. */
static void try_remainder(NumaDistribution *search, const int *even, NumaMask nodes, int remainder) {
        int shares[NUMA_NODES_MAX];

        memcpy(shares, even, sizeof(shares));
        for (int before = 0; remainder > 0 && remainder != before;) {
                before = remainder;
                FOREACH_NUMA(i, nodes)
                        if (remainder > 0 && search->free[i] - shares[i] >= search->step) {
                                shares[i] += search->step;
                                remainder -= search->step;
                        }
        }
        if (remainder == 0 && squares_left(search, shares) < search->best_squares) {
                search->best_squares = squares_left(search, shares);
                memcpy(search->best_shares, shares, sizeof(shares));
                search->best_even_share = even[__builtin_ctzll(nodes)];
        }
}

static void try_nodes(NumaDistribution *search, NumaMask nodes) {
        int share = search->count / numa_mask_width(nodes) / search->step * search->step;
        int even[NUMA_NODES_MAX] = {}, remainder = search->count - share * numa_mask_width(nodes), spare = 0;
        int64_t least;

        FOREACH_NUMA(i, nodes) {
                if (search->free[i] < share)
                        return;
                even[i] = share;
                spare += (search->free[i] - share) / search->step * search->step;
        }
        if (spare < remainder)
                return;

        least = least_squares_left(search, even, nodes, remainder);
        for (int width = numa_mask_width(nodes); width > 0 && least < search->best_squares; width--)
                for (NumaMask subset = 0;
                     least < search->best_squares && next_combination(nodes, width, &subset);)
                        try_remainder(search, even, subset, remainder);
}

/* Gives even shares to the fewest NUMA nodes that have them. Returns an empty set if there are none such. */
static CpuSet select_distributed(const Topology *topology, const CpuSet *available, int count, int step) {
        CpuSelection selection = { topology, *available, .n_needed = count };
        NumaDistribution search = { .count = count, .step = step, .best_squares = INT64_MAX };
        int per_node = DIV_ROUND_UP(DIV_ROUND_UP(cpuset_count(&topology->cpus), step),
                                    (int) topology->levels[LEVEL_NUMA_NODE].count);
        NumaMask all = 0;
        CpuGroupOrder order;

        order_groups(&selection, LEVEL_NUMA_NODE, &order);
        for (size_t i = 0; i < order.count; i++) {
                search.free[search.n_nodes++] = cpuset_count_common(&order.items[i]->cpus, available);
                all |= NUMA_BIT(i);
        }

        for (int width = DIV_ROUND_UP(count / step, per_node);
             width <= MIN(count / step, search.n_nodes) && search.best_squares == INT64_MAX; width++)
                for (NumaMask nodes = 0; next_combination(all, width, &nodes);)
                        try_nodes(&search, nodes);

        /* A node's even share is packed at once, and its part of the remainder step by step. */
        FOREACH_NUMA(i, all)
                for (int given = 0; given < search.best_shares[i];) {
                        int part = given == 0 ? search.best_even_share : step;
                        CpuSet cpus = cpuset_intersection(&order.items[i]->cpus, &selection.available);

                        cpus = select_packed(topology, &cpus, part, /* prefers_cache= */ false);
                        take(&selection, &cpus);
                        given += part;
                }
        return selection.taken;
}

CpuSet cpus_select(const Topology *topology, const TopologyPolicies *policies, const CpuSet *available,
                   int count) {
        int step = policies->full_pcpus_only ? topology_group_size(topology, LEVEL_CORE) : 1;
        CpuSet cpus = {};

        assert(count <= cpuset_count(available));
        if (policies->distribute_across_numa && count > 0 && count % step == 0)
                cpus = select_distributed(topology, available, count, step);
        return cpuset_is_empty(&cpus)
                       ? select_packed(topology, available, count, policies->prefer_uncore_cache)
                       : cpus;
}
