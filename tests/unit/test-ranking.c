/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision.h"
#include "eviction/growth.h"
#include "helpers.h"

/* Sizes in mebibytes. */
#define POD(id_, priority_, request, usage, growth) \
        { (id_), (priority_), (request) *MIB, (usage) *MIB, (growth) *MIB }
#define CRITICAL 2000000000

static void test_each_key_outranks_the_later_ones(void **state) {
        static const struct {
                const char *label;
                Candidate first, second;
                const char *key;
        } cases[] = {
                { "critical goes last", POD(1, CRITICAL - 1, 100, 1, 0), POD(2, CRITICAL, 0, 900, 50),
                  "exempt" },
                { "above request", POD(1, 1000, 10, 11, 0), POD(2, 0, 900, 900, 50), "request" },
                { "priority over guilt", POD(1, -1, 0, 1, 0), POD(2, 0, 0, 900, 50), "priority" },
                { "priority within request", POD(1, 0, 900, 1, 0), POD(2, 1, 900, 900, 0), "priority" },
                { "grower before a large one", POD(1, 0, 0, 60, 50), POD(2, 0, 0, 900, 0), "growth" },
                { "faster grower", POD(1, 0, 0, 60, 50), POD(2, 0, 0, 900, 40), "growth" },
                { "bytes over request", POD(1, 0, 100, 300, 0), POD(2, 0, 800, 900, 0), "excess" },
                { "charge batches are not growth",
                  POD(1, 0, 0, 900, 0),
                  { 2, 0, 0, MIB, 256 * KIB },
                  "excess" },
                { "newer", POD(2, 0, 0, 1, 0), POD(1, 0, 0, 1, 0), "age" },
        };

        FOREACH_ITEM(c, CASES(cases))
                for (size_t at = 0; at < 2; at++) {
                        Candidate pair[2];

                        pair[at] = c->first;
                        pair[1 - at] = c->second;
                        ranking_sort(pair, 2, ORDER_EXHAUSTION);
                        expect_int(c->label, pair[0].id, c->first.id);
                        expect_text(
                                c->label,
                                rank_key_name(ranking_deciding_key(&pair[0], &pair[1], ORDER_EXHAUSTION)),
                                c->key);
                }
}

static void test_sort_from_any_order(void **state) {
        enum {
                COUNT = 31
        }; /* prime, so that each stride is a permutation */

        ranking_sort(NULL, 0, ORDER_EXHAUSTION);
        for (int64_t stride = 1; stride < COUNT; stride++) {
                Candidate pods[COUNT];

                for (int64_t i = 0; i < COUNT; i++)
                        pods[i] = (Candidate){ .id = i, .priority = (i * stride + 7) % COUNT };
                ranking_sort(pods, COUNT, ORDER_EXHAUSTION);
                for (int64_t i = 0; i < COUNT; i++)
                        assert_int_equal(pods[i].priority, i);
        }
}

static void test_a_spared_growing_pod_is_named(void **state) {
        Candidate pods[] = { POD(1, CRITICAL, 0, 500, 100), POD(2, 0, 0, 10, 2), POD(3, 0, 0, 200, 0) };
        Candidate still[] = { POD(1, 0, 0, 500, 0) };

        /* Pod 2 has no real share in the growth, so size decides. */
        ranking_sort(pods, ELEMENTSOF(pods), ORDER_EXHAUSTION);
        assert_int_equal(pods[0].id, 3);
        assert_int_equal(ranking_fastest_growing(pods, ELEMENTSOF(pods))->id, 1);

        ranking_sort(still, 1, ORDER_EXHAUSTION);
        assert_null(ranking_fastest_growing(still, 1));
}

static void test_victims_are_the_shortest_prefix(void **state) {
        static const struct {
                size_t pods;
                int64_t needed_bytes;
                size_t victims;
        } cases[] = { { 3, 0, 0 },         { 3, 1, 1 },        { 3, 100 * MIB, 1 }, { 3, 100 * MIB + 1, 2 },
                      { 3, 500 * MIB, 0 }, { 1, 500 * MIB, 0 } };

        FOREACH_ITEM(c, CASES(cases)) {
                Candidate pods[] = { POD(1, 0, 50, 100, 0), POD(2, 1, 0, 30, 0),
                                     POD(3, CRITICAL, 0, 900, 0) };
                Decision decision = {
                        .observation.by_scope = { { 600 * MIB - c->needed_bytes }, { GIB } },
                        .rules.thresholds.hard = 600 * MIB,
                        .pods = pods,
                        .n_pods = c->pods,
                };

                decide(&decision);
                assert_int_equal(decision.n_victims, c->victims);
                for (size_t i = 0; i < c->pods; i++)
                        assert_int_equal(pods[i].victim, i < c->victims);
        }
}

static void test_first_sample_is_not_growth(void **state) {
        Growth growth = {};

        assert_int_equal(growth_rise(&growth, GIB), 0);
        growth_update(&growth, GIB, USEC_PER_SEC, 0);
        assert_int_equal(growth.bytes, 0);
        assert_int_equal(growth_rise(&growth, GIB + 5), 5);
        assert_int_equal(growth_rise(&growth, GIB - 5), 0);
}

static void test_growth_fades(void **state) {
        static const struct {
                const char *label;
                int64_t usage;
                usec_t elapsed;
                int64_t total_rise, growth;
        } cases[] = {
                { "nothing happened", 100, 0, 0, 64 },       { "a second passed", 100, USEC_PER_SEC, 0, 32 },
                { "others grew", 100, 0, 16, 32 },           { "both", 100, USEC_PER_SEC, 16, 16 },
                { "it went on", 116, USEC_PER_SEC, 16, 32 }, { "it gave some back", 90, 0, 0, 54 },
                { "it gave all back", 10, 0, 0, 0 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Growth growth = { .sampled = true, .usage_bytes = 100 * MIB, .bytes = 64 * MIB };

                growth_update(&growth, c->usage * MIB, c->elapsed, c->total_rise * MIB);
                expect_int(c->label, growth.bytes, c->growth * MIB);
        }
}

static void test_pod_that_filled_and_stopped_is_not_blamed(void **state) {
        Growth filled = { .sampled = true }, leaking = { .sampled = true };

        growth_update(&filled, GIB, USEC_PER_SEC, GIB);
        for (int64_t step = 1; step <= 16; step++) {
                growth_update(&filled, GIB, 100 * USEC_PER_MSEC, 8 * MIB);
                growth_update(&leaking, step * 8 * MIB, 100 * USEC_PER_MSEC, 8 * MIB);
        }

        Candidate pods[] = {
                { .id = 2, .usage = filled.usage_bytes, .growth_bytes = filled.bytes },
                { .id = 1, .usage = leaking.usage_bytes, .growth_bytes = leaking.bytes },
        };

        ranking_sort(pods, 2, ORDER_EXHAUSTION);
        assert_int_equal(pods[0].id, 1);
        assert_false(pods[1].growing);
}

/* The large pod fills in a second, and stops. Then the other leaks, and both are read at each half
 * mebibyte. */
static void test_a_leak_of_any_pace_outranks_a_pod_that_stopped(void **state) {
        static const usec_t paces[] = { USEC_PER_SEC, 10 * USEC_PER_SEC, 60 * USEC_PER_MINUTE };

        FOREACH_ITEM(pace, CASES(paces)) {
                Growth filled = { .sampled = true }, leaking = { .sampled = true };
                int64_t leaked = 0;

                for (int64_t step = 1; step <= 10; step++) {
                        growth_update(&filled, step * 100 * MIB, 100 * USEC_PER_MSEC, 100 * MIB);
                        growth_update(&leaking, 0, 100 * USEC_PER_MSEC, 100 * MIB);
                }
                for (int step = 0; step < 10; step++) {
                        growth_update(&filled, 1000 * MIB, *pace, MIB / 2);
                        growth_update(&leaking, leaked += MIB / 2, *pace, MIB / 2);
                }
                growth_update(&leaking, leaked, *pace / 2, 0);
                assert_true(growth_bytes(&leaking) >= MIB);
                assert_true(growth_bytes(&filled) < MIB / 4);

                /* It counts only while it continues. */
                growth_update(&leaking, leaked, 10 * *pace, 0);
                assert_true(growth_bytes(&leaking) < MIB / 4);
        }
}

static void test_use_that_comes_and_goes_is_no_leak(void **state) {
        Growth growth = { .sampled = true };

        for (int64_t step = 0; step < 20; step++)
                growth_update(&growth, (step + 1) % 3 * MIB, USEC_PER_MINUTE, 0);
        growth_update(&growth, 2 * MIB, USEC_PER_MINUTE, 0);
        assert_int_equal(growth_bytes(&growth), 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_each_key_outranks_the_later_ones),
                cmocka_unit_test(test_sort_from_any_order),
                cmocka_unit_test(test_a_spared_growing_pod_is_named),
                cmocka_unit_test(test_victims_are_the_shortest_prefix),
                cmocka_unit_test(test_first_sample_is_not_growth),
                cmocka_unit_test(test_growth_fades),
                cmocka_unit_test(test_pod_that_filled_and_stopped_is_not_blamed),
                cmocka_unit_test(test_a_leak_of_any_pace_outranks_a_pod_that_stopped),
                cmocka_unit_test(test_use_that_comes_and_goes_is_no_leak),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
