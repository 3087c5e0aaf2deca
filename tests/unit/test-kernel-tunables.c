/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/kernel-tunables.h"
#include "scratch.h"

static void test_what_differs_is_named_or_set(void **state) {
        _cleanup_(problems_done) Problems before = {}, after = {};

        make_directory("vm", 0755);
        assert_int_equal(file_replace("vm/overcommit_memory", "0\n"), 0);
        assert_int_equal(file_replace("vm/panic_on_oom", "0\n"), 0);

        kernel_tunables_check(".", &before);
        expect_problem(&before, SEVERITY_ERROR, "", 0, "vm.overcommit_memory is 0; set it to 1");
        expect_problem_count(&before, 1);

        kernel_tunables_apply(".");
        kernel_tunables_check(".", &after);
        expect_problem_count(&after, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = { IN_SCRATCH_DIRECTORY(test_what_differs_is_named_or_set) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
