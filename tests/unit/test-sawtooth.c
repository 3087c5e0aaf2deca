/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods whose memory rises and falls, sampled when the BPF sensor would wake the evictor. */
#include "eviction/decision.h"
#include "eviction/growth.h"
#include "helpers.h"

#define TICK_USEC (5 * USEC_PER_MSEC)
#define THRESHOLD (100 * MIB)

/* Sizes are in mebibytes, and rates are a second's. */
typedef struct Workload {
        double base, leak_rate;
        double tooth, tooth_rate; /* it takes this much at this rate, frees it, and begins again */
        double runs_away_at;      /* the second from which it frees nothing; 0 for never */
} Workload;

static double churned(const Workload *workload, double second) {
        return (workload->leak_rate + workload->tooth_rate) * second;
}

static int64_t usage_at(const Workload *workload, double second) {
        double last_free = workload->runs_away_at > 0 ? MIN(second, workload->runs_away_at) : second;
        int64_t teeth =
                workload->tooth > 0 ? (int64_t) (last_free * workload->tooth_rate / workload->tooth) : 0;

        return (int64_t) ((workload->base + churned(workload, second) - (double) teeth * workload->tooth) *
                          MIB);
}

/* Returns the pods that the first shortage evicts, as "0", "1" or "01". */
static const char *victims(const Workload workloads[static 2], double capacity) {
        static const char *const names[] = { "", "0", "1", "01" };
        Candidate pods[2];
        Decision decision = { .observation = { .capacity = 2 * GIB, .kill_time = KILL_TIME_INITIAL },
                              .rules.thresholds.hard = THRESHOLD,
                              .pods = pods,
                              .n_pods = 2 };
        ScopeObservation *tree = &decision.observation.by_scope[SCOPE_POD_TREE];
        Growth growths[2] = {};
        double wake_at_churn = 0;
        unsigned found = 0;

        decision.observation.by_scope[SCOPE_NODE].available = 100 * GIB;
        for (usec_t now = 0, last = 0; decision.shortage.kind == SHORTAGE_NONE; now += TICK_USEC) {
                double second = (double) now / USEC_PER_SEC;
                double churn = churned(&workloads[0], second) + churned(&workloads[1], second);
                int64_t usages[2] = { usage_at(&workloads[0], second), usage_at(&workloads[1], second) };
                int64_t rise = growth_rise(&growths[0], usages[0]) + growth_rise(&growths[1], usages[1]);

                if (churn < wake_at_churn && now - last < USEC_PER_SEC)
                        continue;
                for (size_t i = 0; i < 2; i++) {
                        growth_update(&growths[i], usages[i], now - last, rise);
                        pods[i] = (Candidate){ .id = (int64_t) i,
                                               .usage = usages[i],
                                               .growth_bytes = growth_bytes(&growths[i]),
                                               .growth_rate = growths[i].rate };
                }
                tree->available = (int64_t) (capacity * MIB) + THRESHOLD - usages[0] - usages[1];
                decide(&decision);
                wake_at_churn = churn + (double) scope_charge_budget(tree, &decision.rules.thresholds,
                                                                     KILL_TIME_INITIAL) /
                                                MIB;
                last = now;
        }

        for (size_t i = 0; i < 2; i++)
                found |= (unsigned) pods[i].victim << pods[i].id;
        return names[found];
}

static double draw(double least, double most) {
        return least + (most - least) * drand48();
}

static void test_a_leak_goes_before_a_sawtooth(void **state) {
        srand48(1);
        for (int round = 0; round < 300; round++) {
                double tooth = draw(20, 400), period = draw(0.3, 20), seconds = period * draw(4, 12) + 5;
                const Workload pair[] = { { draw(0, 900), 0, tooth, tooth / period },
                                          { draw(50, 600), draw(0.3, 10) } };

                expect_text(AT("round %i", round),
                            victims(pair, pair[0].base + tooth + pair[1].base + pair[1].leak_rate * seconds),
                            "1");
        }
}

static void test_a_sawtooth_goes_if_it_is_what_grows(void **state) {
        static const struct {
                const char *label;
                Workload pair[2];
                double capacity;
        } cases[] = {
                { "its floor rises", { { 50, 2, 120, 60 }, { 900 } }, 1200 },
                { "its floor rises, beside a plain sawtooth",
                  { { 50, 2, 120, 60 }, { 700, 0, 90, 70 } },
                  1200 },
                { "it runs away, beside a slow leak", { { 50, 0, 120, 60, 30 }, { 600, 1 } }, 1200 },
                { "a fast leak that frees a little, beside a slow one",
                  { { 50, 20, 5, 30 }, { 600, 1 } },
                  1200 },
                { "its first rise, beside a slow leak", { { 50, 0, 500, 60 }, { 600, 1 } }, 1000 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_text(c->label, victims(c->pair, c->capacity), "0");
}

static void test_a_sawtooth_that_stops_at_its_peak_is_not_growing(void **state) {
        Growth growth = {};

        for (int second = 0; second < 20; second++)
                growth_update(&growth, 40 * MIB * (second % 4), USEC_PER_SEC, 0);
        assert_int_equal(growth_bytes(&growth), GROWTH_MIN_BYTES);

        for (int second = 0; second < 30; second++) {
                growth_update(&growth, 120 * MIB, USEC_PER_SEC, 0);
                assert_true(growth_bytes(&growth) <= GROWTH_MIN_BYTES);
        }
        assert_int_equal(growth_bytes(&growth), 0);

        /* The falls are forgotten, so the next rise counts in full. */
        growth_update(&growth, 130 * MIB, USEC_PER_SEC, 0);
        assert_int_equal(growth_bytes(&growth), 10 * MIB);
}

static void test_a_leak_that_was_restarted_twice_still_grows(void **state) {
        Growth growth = {};

        for (int second = 0; second < 2500; second++)
                growth_update(&growth, second % 900 * MIB, USEC_PER_SEC, 0);
        assert_true(growth.rate > MIB / 2 && growth_bytes(&growth) >= MIB);
}

static void test_forgetting_a_large_fall_is_no_spike(void **state) {
        static const int64_t usages[] = { 300, 0, 300, 0, 300 };
        Growth growth = {};

        FOREACH_ITEM(usage, CASES(usages))
                growth_update(&growth, *usage * MIB, 5 * USEC_PER_SEC, 0);
        for (int second = 0; second < 40; second++) {
                growth_update(&growth, (300 - second % 2 * 3) * MIB, USEC_PER_SEC, 0);
                assert_true(second < 5 || growth_bytes(&growth) < 8 * MIB);
        }
}

static void test_a_charge_batch_of_large_pages_is_not_growth(void **state) {
        Growth growth = { .noise_bytes = 8 * MIB };

        growth_update(&growth, 100 * MIB, 0, 0);
        growth_update(&growth, 104 * MIB, USEC_PER_SEC, 0);
        assert_int_equal(growth_bytes(&growth), 0);
        growth_update(&growth, 112 * MIB, 0, 0);
        assert_int_equal(growth_bytes(&growth), 12 * MIB);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_leak_goes_before_a_sawtooth),
                cmocka_unit_test(test_a_sawtooth_goes_if_it_is_what_grows),
                cmocka_unit_test(test_a_sawtooth_that_stops_at_its_peak_is_not_growing),
                cmocka_unit_test(test_a_leak_that_was_restarted_twice_still_grows),
                cmocka_unit_test(test_forgetting_a_large_fall_is_no_spike),
                cmocka_unit_test(test_a_charge_batch_of_large_pages_is_not_growth),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
