/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "metrics/exposition.h"

static void test_labels_stay_text(void **state) {
        _cleanup_free_ char *text = NULL;
        Exposition exposition = {};

        expose_family(&exposition, "m", "Help.");
        expose(&exposition, LABELS("a", "x\"} 1\nforged{b=\"\\", "c", NULL), 9007199254740991.0);
        expose(&exposition, LABELS("a", "é\xff"), 0.25);
        exposition.timestamp = 1500000;
        expose(&exposition, NULL, 1);
        text = exposition_finish(&exposition);

        assert_string_equal(text, "# HELP m Help.\n# TYPE m gauge\n"
                                  "m{a=\"x\\\"} 1\\\\x0aforged{b=\\\"\\\\\",c=\"\"} 9007199254740991\n"
                                  "m{a=\"é\\\\xff\"} 0.25\n"
                                  "m 1 1500\n");
}

static void test_shared_labels_read_like_any_others(void **state) {
        _cleanup_free_ char *expected = NULL, *actual = NULL;
        Exposition plain = {}, shared = {};
        LabelsSpan span = {};

        expose_family(&plain, "m", "Help.");
        expose_family(&shared, "m", "Help.");
        /* Enough samples for the text to move several times. */
        for (int i = 0; i < 10000; i++) {
                const char *own = i % 2 ? "c" : NULL;

                expose(&plain, LABELS("a", "\"", "b", NULL, own, "d"), i);
                expose_shared(&shared, &span, LABELS("a", "\"", "b", NULL), LABELS(own, "d"), i);
        }
        expected = exposition_finish(&plain);
        actual = exposition_finish(&shared);
        assert_non_null(strstr(actual, "\nm{a=\"\\\"\",b=\"\",c=\"d\"} 9999\n"));
        assert_string_equal(actual, expected);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_labels_stay_text),
                cmocka_unit_test(test_shared_labels_read_like_any_others),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
