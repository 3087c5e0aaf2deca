/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/shortage.h"
#include "helpers.h"

#define MSEC USEC_PER_MSEC
#define KILL_TIME (100 * MSEC)

static void test_rate(void **state) {
        static const struct {
                const char *label;
                int64_t msec, available, rate;
        } samples[] = {
                { "first sample", 5000, 1000, 0 },
                { "falling", 5100, 990, 100 },
                { "too soon to tell", 5101, 980, 100 },
                { "since the last rate", 5120, 970, 1000 },
                { "stopped", 5220, 970, 0 },
                { "rising", 5320, 2000, 0 },
        };
        ScopeObservation observed = {};
        RateAnchor anchor = {};

        FOREACH_ITEM(sample, CASES(samples)) {
                scope_observation_update(&observed, &anchor, sample->available * MIB, sample->msec * MSEC);
                expect_int(sample->label, observed.available, sample->available * MIB);
                expect_int(sample->label, observed.fall_rate, sample->rate * MIB);
        }
}

/* In mebibytes. During a kill, a tenth of the rate is lost. */
static void test_thresholds(void **state) {
        static const struct {
                const char *label;
                int64_t available, threshold, rate, deficit;
                bool critical;
                int64_t budget_bytes;
        } cases[] = {
                { "plenty", 1100, 100, 0, 0, false, 128 * MIB },
                { "some way off", 300, 100, 0, 0, false, 100 * MIB },
                { "at the threshold", 100, 100, 0, 0, false, 1 },
                { "below it", 90, 100, 0, 10, false, 20 * MIB },
                { "at half of it", 50, 100, 0, 50, false, 1 },
                { "below half", 49, 100, 0, 51, true, MIB },
                { "beyond the limit", -10, 100, 0, 110, true, MIB },
                { "fast, but a kill would be in time", 120, 100, 1000, 0, false, 10 * MIB },
                { "faster, and still in time", 400, 100, 3000, 0, false, 50 * MIB },
                { "a kill would be late", 250, 100, 3000, 50, true, MIB },
                { "speed takes the grace away", 90, 100, 500, 10, true, MIB },
                { "turned off", 10, 0, 3000, 0, false, 128 * MIB },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const ScopeObservation observed = { c->available * MIB, c->rate * MIB };
                const Thresholds thresholds = { .hard = c->threshold * MIB };
                Shortage shortage = scope_shortage(&observed, &thresholds, USEC_PER_SEC, KILL_TIME);

                expect_int(c->label, shortage.kind, c->deficit > 0 ? SHORTAGE_EXHAUSTION : SHORTAGE_NONE);
                expect_int(c->label, shortage.deficit, c->deficit * MIB);
                expect_int(c->label, shortage.critical, c->critical);
                expect_int(c->label, scope_charge_budget(&observed, &thresholds, KILL_TIME),
                           c->budget_bytes);
        }
}

/* A sensor that wakes only when the budget is spent, under a steady 500Mi a second. */
static void test_budget_finds_the_threshold_in_few_checks(void **state) {
        const Thresholds thresholds = { .hard = 100 * MIB };
        ScopeObservation observed = {};
        RateAnchor anchor = {};
        usec_t now = USEC_PER_SEC;

        scope_observation_update(&observed, &anchor, GIB, now);
        for (int checks = 0; scope_shortage(&observed, &thresholds, now, KILL_TIME).deficit == 0; checks++) {
                int64_t budget = scope_charge_budget(&observed, &thresholds, KILL_TIME);

                assert_true(checks < 20);
                now += budget * USEC_PER_SEC / (500 * MIB);
                scope_observation_update(&observed, &anchor, observed.available - budget, now);
        }
        assert_true(observed.available >= 99 * MIB && observed.available < 100 * MIB);
}

static void test_poll_quickens(void **state) {
        static const struct {
                const char *label;
                int64_t available, rate, msec;
        } cases[] = {
                { "far away", 100000, 0, 5000 }, { "2Gi above half the threshold", 2098, 0, 1000 },
                { "nearer", 562, 0, 250 },       { "falling faster than assumed", 2098, 4096, 250 },
                { "past it", 10, 0, 10 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const ScopeObservation observed = { c->available * MIB, c->rate * MIB };

                expect_int(c->label,
                           scope_poll_interval(&observed, &(Thresholds){ .hard = 100 * MIB }, 2 * GIB),
                           c->msec * MSEC);
        }
}

static void test_kill_time_resists_outliers(void **state) {
        assert_int_equal(kill_time_update(30 * MSEC, 50 * MSEC), 40 * MSEC);
        assert_int_equal(kill_time_update(30 * MSEC, 60 * USEC_PER_SEC), 140 * MSEC);
        assert_int_equal(kill_time_update(30 * MSEC, 0), 20 * MSEC);
}

/* Hard at 100, soft at 300 for 10 seconds, and 50 to be reclaimed on top of either. */
static void test_grace_periods_and_minimum_reclaim(void **state) {
        static const struct {
                const char *label;
                int64_t second, available;
                bool pressure;
                ShortageKind kind;
                int64_t deficit;
        } steps[] = {
                { "at the soft threshold", 1, 300 },
                { "the condition holds at once", 2, 299, true },
                { "within the grace period", 11, 200, true },
                { "not acted on, so no more is asked", 12, 300 },
                { "the period starts again", 13, 200, true },
                { "not yet", 22, 200, true },
                { "due", 23, 200, true, SHORTAGE_SOFT, 150 },
                { "short of the minimum reclaim", 24, 349, true, SHORTAGE_SOFT, 1 },
                { "relieved", 25, 350 },
                { "and it stays so", 26, 320 },
                { "hard has no grace", 27, 99, true, SHORTAGE_EXHAUSTION, 51 },
                { "short of its minimum reclaim", 28, 149, true, SHORTAGE_EXHAUSTION, 1 },
                { "only soft is left", 29, 150, true },
                { "hard is met anew only below it", 30, 100, true },
                { "soft was met all along", 37, 120, true, SHORTAGE_SOFT, 230 },
                { "hard outranks it", 38, 90, true, SHORTAGE_EXHAUSTION, 60 },
        };
        static const int64_t by_kind[] = { [SHORTAGE_SOFT] = 300, [SHORTAGE_EXHAUSTION] = 100 };
        const Thresholds thresholds = { 100, 300, 50, 10 * USEC_PER_SEC };
        ScopeObservation observed = {};

        FOREACH_ITEM(step, CASES(steps)) {
                Shortage shortage;

                observed.available = step->available;
                shortage = scope_shortage(&observed, &thresholds, step->second * USEC_PER_SEC, KILL_TIME);
                observed.before = scope_thresholds_met(&observed, &thresholds, step->second * USEC_PER_SEC);
                expect_int(step->label, is_under_pressure(observed.before), step->pressure);
                expect_int(step->label, shortage.kind, step->kind);
                expect_int(step->label, shortage.deficit, step->deficit);
                expect_int(step->label, shortage.threshold, by_kind[step->kind]);
        }
}

/* Spending budget after budget must stop at the first byte below each threshold. */
static void test_budgets_stop_at_each_threshold(void **state) {
        static const struct {
                const char *label;
                int64_t hard, soft, start, level;
        } cases[] = {
                { "soft", 100, 300, 1000, 300 },
                { "soft alone", 0, 300, 1000, 300 },
                { "hard, from below soft", 100, 300, 299, 100 },
                { "hard above soft", 100, 80, 1000, 100 },
                { "the end of a victim's grace", 100, 300, 99, 50 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const Thresholds thresholds = { c->hard * MIB, c->soft * MIB, 0, USEC_PER_SEC };
                ScopeObservation observed = { c->start * MIB };

                for (int checks = 0; observed.available >= c->level * MIB; checks++) {
                        assert_true(checks < 20);
                        observed.available -= scope_charge_budget(&observed, &thresholds, KILL_TIME);
                }
                expect_int(c->label, observed.available, c->level * MIB - 1);
        }
}

/* In seconds. The kubelet never gives a container less than two. */
static void test_eviction_grace(void **state) {
        static const struct {
                const char *label;
                Signal signal;
                ShortageKind kind;
                int64_t own, most, grace;
                bool critical;
        } cases[] = {
                { "the headroom is what ends it", SIGNAL_MEMORY, SHORTAGE_EXHAUSTION, 30, 5, 30 },
                { "it wants none", SIGNAL_MEMORY, SHORTAGE_EXHAUSTION, 0, 5, 0 },
                { "soft", SIGNAL_MEMORY, SHORTAGE_SOFT, 30, 10, 10 },
                { "soft, its own is shorter", SIGNAL_NODEFS, SHORTAGE_SOFT, 5, 10, 5 },
                { "soft, by default", SIGNAL_MEMORY, SHORTAGE_SOFT, 30, 0, 2 },
                { "soft, no cap", SIGNAL_MEMORY, SHORTAGE_SOFT, 30, -1, 30 },
                { "squeeze", SIGNAL_MEMORY, SHORTAGE_SQUEEZE, 30, 10, 10 },
                { "squeeze, critical", SIGNAL_MEMORY, SHORTAGE_SQUEEZE, 30, 10, 0, .critical = true },
                { "hard, disk", SIGNAL_NODEFS, SHORTAGE_EXHAUSTION, 30, 10, 2 },
                { "hard, processes", SIGNAL_PIDS, SHORTAGE_EXHAUSTION, 30, -1, 2 },
                { "storage limit", SIGNAL_STORAGE_LIMIT, SHORTAGE_LIMIT, 30, 10, 2 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->label,
                           eviction_grace(c->signal, &(Shortage){ .kind = c->kind, .critical = c->critical },
                                          c->own * USEC_PER_SEC,
                                          &(EvictionConfig){ .max_pod_grace_seconds = c->most }),
                           c->grace * USEC_PER_SEC);
}

static void test_lagging_statistics_are_no_rate(void **state) {
        RateAnchor anchor = { .noise = 32 * MIB };
        ScopeObservation observed = {};

        scope_observation_update(&observed, &anchor, 1000 * MIB, 1000 * USEC_PER_MSEC);
        scope_observation_update(&observed, &anchor, 970 * MIB, 1010 * USEC_PER_MSEC);
        assert_int_equal(observed.fall_rate, 0);
        scope_observation_update(&observed, &anchor, 928 * MIB, 1020 * USEC_PER_MSEC);
        assert_int_equal(observed.fall_rate, 1000 * MIB);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_rate),
                cmocka_unit_test(test_thresholds),
                cmocka_unit_test(test_budget_finds_the_threshold_in_few_checks),
                cmocka_unit_test(test_poll_quickens),
                cmocka_unit_test(test_kill_time_resists_outliers),
                cmocka_unit_test(test_grace_periods_and_minimum_reclaim),
                cmocka_unit_test(test_budgets_stop_at_each_threshold),
                cmocka_unit_test(test_eviction_grace),
                cmocka_unit_test(test_lagging_statistics_are_no_rate),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
