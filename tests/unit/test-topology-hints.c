/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares the merging of hints with a search through every combination of them. */
#include "helpers.h"
#include "topology/hints.h"

#define N_NODES 4
#define ALL ((1U << N_NODES) - 1)

typedef struct Outcomes {
        bool is_merged[ALL + 1], is_preferred[ALL + 1];
} Outcomes;

static void combine(TopologyHintsList list, size_t index, NumaMask nodes, bool is_preferred,
                    Outcomes *outcomes) {
        bool has_any = false;

        if (index == list.count) {
                outcomes->is_merged[nodes] = true;
                outcomes->is_preferred[nodes] |= is_preferred;
                return;
        }
        for (NumaMask mask = 1; mask <= ALL; mask++)
                if (list.items[index].fits[mask]) {
                        has_any = true;
                        combine(list, index + 1, nodes & mask,
                                is_preferred && numa_mask_width(mask) == list.items[index].preferred_width &&
                                        (index == 0 || mask == nodes),
                                outcomes);
                }
        if (!has_any)
                combine(list, index + 1, nodes, false, outcomes);
}

static NumaMask lowest_of_width(const bool *table, int width) {
        for (NumaMask mask = 1; mask <= ALL; mask++)
                if (table[mask] && numa_mask_width(mask) == width)
                        return mask;
        return 0;
}

static NumaAffinity search(TopologyHintsList list) {
        Outcomes outcomes = {};
        int wanted = 0;

        combine(list, 0, ALL, true, &outcomes);
        for (int width = 1; width <= N_NODES; width++)
                if (lowest_of_width(outcomes.is_preferred, width))
                        return (NumaAffinity){ lowest_of_width(outcomes.is_preferred, width), true };

        FOREACH_ITEM(hints, list)
                for (int width = 1; width <= N_NODES; width++)
                        if (lowest_of_width(hints->fits, width)) {
                                wanted = MAX(wanted, width);
                                break;
                        }
        for (int step = 0; step < N_NODES; step++) {
                NumaMask mask =
                        lowest_of_width(outcomes.is_merged, step < wanted ? wanted - step : step + 1);

                if (mask)
                        return (NumaAffinity){ mask };
        }
        return (NumaAffinity){ ALL };
}

static void test_merging_agrees_with_a_full_search(void **state) {
        const Topology topology = { .nodes = { (NumaNode[N_NODES]){}, N_NODES } };
        unsigned seed = 1, n_preferred = 0;

        for (int round = 0; round < 5000; round++) {
                _cleanup_(arena_done) Arena arena = {};
                TopologyHintsList list = { (TopologyHints[3]){}, (size_t) (1 + round % 3) };
                int density = 1 + rand_r(&seed) % 8;
                NumaAffinity merged;

                FOREACH_ITEM(hints, list) {
                        *hints = hints_new(&arena, &topology);
                        hints->preferred_width = 1 + rand_r(&seed) % 2;
                        for (NumaMask mask = 1; mask <= ALL; mask++)
                                hints->fits[mask] = numa_mask_width(mask) >= hints->preferred_width &&
                                                    rand_r(&seed) % 10 < density;
                }
                assert_int_equal(hints_merge(&topology,
                                             &(TopologyPolicies){ .alignment = TOPOLOGY_BEST_EFFORT }, list,
                                             &merged),
                                 0);
                expect_int(AT("the nodes of round %i", round), (int64_t) merged.nodes,
                           (int64_t) search(list).nodes);
                expect_int(AT("the preference of round %i", round), merged.is_preferred,
                           search(list).is_preferred);
                n_preferred += merged.is_preferred;
        }
        assert_in_range(n_preferred, 1000, 4000);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_merging_agrees_with_a_full_search),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
