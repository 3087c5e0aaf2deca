/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/cpuset.h"
#include "helpers.h"

static void test_lists_are_read_and_printed(void **state) {
        static const char *const cases[][2] = {
                { "", "" },          { "\n", "" },         { "0", "0" },           { "0-3,8\n", "0-3,8" },
                { "3, 1,2", "1-3" }, { "62-65", "62-65" }, { "0,4095", "0,4095" }, { "0-4095", "0-4095" },
        };
        _cleanup_(arena_done) Arena arena = {};
        CpuSet set;

        FOREACH_ITEM(row, CASES(cases)) {
                expect_int((*row)[0], cpuset_parse((*row)[0], &set), 0);
                expect_text((*row)[0], cpuset_format(&arena, &set), (*row)[1]);
        }
}

static void test_other_texts_are_refused(void **state) {
        static const char *const cases[] = {
                "a", "-1", "1-", "3-1", "1,,2", "4096", "0-99999999999", "1-2-3"
        };
        CpuSet set;

        FOREACH_ITEM(text, CASES(cases))
                expect_int(*text, cpuset_parse(*text, &set), -EINVAL);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_lists_are_read_and_printed),
                cmocka_unit_test(test_other_texts_are_refused),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
