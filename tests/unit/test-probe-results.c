/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "probe/results.h"

#define SEC USEC_PER_SEC

static void test_a_result_stands_once_it_has_come_often_enough_in_a_row(void **state) {
        static const char results[] = "+--+---+++", expected[] = "      - ++";
        const ProbeSpec probe = { .success_threshold = 2, .failure_threshold = 3 };
        char standing[sizeof(results)] = "";
        ProbeStreak streak = {};

        for (size_t i = 0; results[i]; i++)
                standing[i] =
                        (char) (probe_streak_add(&streak, &probe, results[i] == '+') ? results[i] : ' ');
        assert_string_equal(standing, expected);
}

static void test_when_probing_begins(void **standing) {
        const ProbeSpec plain = { .period_seconds = 5 },
                        delayed = { .period_seconds = 3600, .initial_delay_seconds = 7200 };

        assert_int_equal(probe_first_age(&plain, PROBE_READINESS), 0);
        assert_int_equal(probe_first_age(&plain, PROBE_LIVENESS), 5 * SEC);
        for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++)
                assert_int_equal(probe_first_age(&delayed, kind), 7200 * SEC);

        assert_true(probe_is_early(&plain, 5 * SEC - 1));
        assert_false(probe_is_early(&plain, 5 * SEC));
        assert_false(probe_is_early(&delayed, 10 * SEC));
}

static void test_passing_probes_share_whole_seconds(void **state) {
        const ProbeSpec http = { .handler.type = HANDLER_HTTP, .period_seconds = 10 },
                        frequent = { .handler.type = HANDLER_HTTP, .period_seconds = 1 },
                        exec = { .handler.type = HANDLER_EXEC, .period_seconds = 10 };
        const usec_t early = 100 * SEC - 400 * USEC_PER_MSEC, late = 100 * SEC + 400 * USEC_PER_MSEC;

        assert_int_equal(probe_next_time(&http, early, /* passed= */ true), 110 * SEC);
        assert_int_equal(probe_next_time(&http, late, /* passed= */ true), 110 * SEC);

        assert_int_equal(probe_next_time(&http, late, /* passed= */ false), late + 10 * SEC);
        assert_int_equal(probe_next_time(&frequent, late, /* passed= */ true), late + SEC);
        assert_int_equal(probe_next_time(&exec, late, /* passed= */ true), late + 10 * SEC);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_result_stands_once_it_has_come_often_enough_in_a_row),
                cmocka_unit_test(test_when_probing_begins),
                cmocka_unit_test(test_passing_probes_share_whole_seconds),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
