/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "policy/shortage.h"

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
        Gauge gauge = {};
        RateAnchor anchor = {};

        FOREACH_ITEM(sample, CASES(samples)) {
                gauge_update(&gauge, &anchor, sample->available * MIB, sample->msec * MSEC);
                expect_int(sample->label, gauge.available, sample->available * MIB);
                expect_int(sample->label, gauge.fall_rate, sample->rate * MIB);
        }
}

/* In mebibytes. During a kill, a tenth of the rate is lost. */
static void test_levels(void **state) {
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
                const Gauge gauge = { c->available * MIB, c->rate * MIB };
                const Levels levels = { .hard = c->threshold * MIB };
                Shortage shortage = gauge_shortage(&gauge, &levels, USEC_PER_SEC, KILL_TIME);

                expect_int(c->label, shortage.kind, c->deficit > 0 ? SHORTAGE_EXHAUSTION : SHORTAGE_NONE);
                expect_int(c->label, shortage.deficit, c->deficit * MIB);
                expect_int(c->label, shortage.critical, c->critical);
                expect_int(c->label, gauge_budget(&gauge, &levels, KILL_TIME), c->budget_bytes);
        }
}

/* A sensor that wakes only when the budget is spent, under a steady 500Mi a second. */
static void test_budget_finds_the_threshold_in_few_looks(void **state) {
        const Levels levels = { .hard = 100 * MIB };
        Gauge gauge = {};
        RateAnchor anchor = {};
        usec_t now = USEC_PER_SEC;

        gauge_update(&gauge, &anchor, GIB, now);
        for (int looks = 0; gauge_shortage(&gauge, &levels, now, KILL_TIME).deficit == 0; looks++) {
                int64_t budget = gauge_budget(&gauge, &levels, KILL_TIME);

                assert_true(looks < 20);
                now += budget * USEC_PER_SEC / (500 * MIB);
                gauge_update(&gauge, &anchor, gauge.available - budget, now);
        }
        assert_true(gauge.available >= 99 * MIB && gauge.available < 100 * MIB);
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
                const Gauge gauge = { c->available * MIB, c->rate * MIB };

                expect_int(c->label, gauge_poll_interval(&gauge, &(Levels){ .hard = 100 * MIB }),
                           c->msec * MSEC);
        }
}

static void test_kill_time_resists_outliers(void **state) {
        assert_int_equal(kill_time_update(30 * MSEC, 50 * MSEC), 40 * MSEC);
        assert_int_equal(kill_time_update(30 * MSEC, 60 * USEC_PER_SEC), 140 * MSEC);
        assert_int_equal(kill_time_update(30 * MSEC, 0), 20 * MSEC);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_rate),
                cmocka_unit_test(test_levels),
                cmocka_unit_test(test_budget_finds_the_threshold_in_few_looks),
                cmocka_unit_test(test_poll_quickens),
                cmocka_unit_test(test_kill_time_resists_outliers),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
