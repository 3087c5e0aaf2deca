/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "metrics/exposition.h"

static void test_labels_stay_text(void **state) {
        _cleanup_free_ char *text = NULL;
        size_t size;
        Exposition exposition = { open_memstream(&text, &size) };

        expose_family(&exposition, "m", "Help.");
        expose(&exposition, LABELS("a", "x\"} 1\nforged{b=\"\\", "c", NULL), 9007199254740991.0);
        expose(&exposition, LABELS("a", "é\xff"), 0.25);
        exposition.timestamp = 1500000;
        expose(&exposition, NULL, 1);
        assert_int_equal(fclose(exposition.out), 0);

        assert_string_equal(text, "# HELP m Help.\n# TYPE m gauge\n"
                                  "m{a=\"x\\\"} 1\\\\x0aforged{b=\\\"\\\\\",c=\"\"} 9007199254740991\n"
                                  "m{a=\"é\\\\xff\"} 0.25\n"
                                  "m 1 1500\n");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_labels_stay_text),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
