/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/label-file.h"
#include "helpers.h"

static void test_escapes(void **state) {
        static const StringPair cases[] = {
                { "", "k=\"\"" },
                { "{\"a\": 'b\\'}\n", "k=\"{\\\"a\\\": 'b\\\\'}\\n\"" },
                { "\a\b\f\r\t\v\x01\x7f", "k=\"\\a\\b\\f\\r\\t\\v\\x01\\x7f\"" },
                { "\u00e9\u65e5\U0001f600", "k=\"\u00e9\u65e5\U0001f600\"" },
                { "\u00a0\u200b\U000e0001", "k=\"\\u00a0\\u200b\\U000e0001\"" },
                { "\x80\xe2\x82", "k=\"\\x80\\xe2\\x82\"" },
        };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases))
                expect_text(c->value,
                            label_file_format(&arena, &(StringMap){ &(StringPair){ "k", c->key }, 1 }),
                            c->value);
}

static void test_lines(void **state) {
        StringPair pairs[] = { { "b", "3" }, { "a.b", "2" }, { "a", "1" } };
        _cleanup_(arena_done) Arena arena = {};

        assert_string_equal(label_file_format(&arena, &(StringMap){}), "");
        assert_string_equal(label_file_format(&arena, &(StringMap){ pairs, ELEMENTSOF(pairs) }),
                            "a=\"1\"\na.b=\"2\"\nb=\"3\"");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_escapes),
                cmocka_unit_test(test_lines),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
