/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "manager/shutdown-stages.h"

static void test_stage_of(void **state) {
        static const ShutdownStage stages[] = { { -5, 1 }, { 0, 2 }, { 1000, 3 }, { 2000001000, 4 } };
        static const struct {
                const char *label;
                OptionalInt priority;
                bool assigned;
                size_t stage;
        } cases[] = {
                { "below the lowest", { true, INT32_MIN }, true, 0 },
                { "just below a stage", { true, -1 }, true, 0 },
                { "at a stage", { true, 1000 }, true, 2 },
                { "critical, but below the last", { true, 2000000000 }, true, 2 },
                { "above the highest", { true, INT32_MAX }, true, 3 },
                { "assigned without a priority", {}, true, 1 },
                { "static without a priority", {}, false, 3 },
                { "static with a priority", { true, 0 }, false, 1 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const PodSpec spec = { .priority = c->priority, .assigned = c->assigned };

                expect_int(c->label, shutdown_stage_of(stages, ELEMENTSOF(stages), &spec), c->stage);
                expect_int(c->label, shutdown_stage_of(stages + 2, 1, &spec), 0);
        }
}

static void test_grace(void **state) {
        const ShutdownStage stage = { .seconds = 20 };

        assert_int_equal(shutdown_grace_seconds(&stage, &(PodSpec){ .grace_seconds = 30 }), 20);
        assert_int_equal(shutdown_grace_seconds(&stage, &(PodSpec){ .grace_seconds = 5 }), 5);
        assert_int_equal(shutdown_grace_seconds(&stage, &(PodSpec){ .grace_seconds = 0 }), 0);
}

static void test_duration(void **state) {
        static const ShutdownStage stages[] = { { 0, 20 }, { 1, 0 }, { 2, 10 }, { 3, INT64_MAX } };

        assert_int_equal(shutdown_duration(stages, 0), 0);
        assert_int_equal(shutdown_duration(stages, 3), 30 * USEC_PER_SEC);
        assert_int_equal(shutdown_duration(stages, 4), INT32_MAX * USEC_PER_SEC);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_stage_of),
                cmocka_unit_test(test_grace),
                cmocka_unit_test(test_duration),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
