/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/yaml-write.h"
#include "helpers.h"

static void test_what_is_written_reads_back(void **state) {
        static const char *const texts[] = {
                "",
                "yes",
                "No",
                "null",
                "~",
                "0644",
                "1e3",
                "1_000",
                "0x1F",
                "12:30",
                "2001-01-01",
                ".inf",
                "<<",
                "=",
                "a: b",
                "# c",
                "- d",
                " lead",
                "trail ",
                "two\nlines\n",
                "no end\nof line",
                "\n\n",
                " indented\nblock\n",
                "tab\there",
                "cr\r\nlf",
                "\x1b[2J",
                "\"'",
                "{{ x }}",
                "*a",
                "&a",
                "!a",
                "---",
                "a\n---\nb\n",
                "\xc3\xa9\xf0\x9f\x98\x80",
                "a\xe2\x80\xa8 b\n",
                "a\xc2\x85 b\n",
        };

        FOREACH_ITEM(text, CASES(texts)) {
                _cleanup_json_ json_t *value = json_pack("{s:[s, i, f, b, n, {}, []]}", *text, *text, -3,
                                                         0.25, true),
                                      *read = NULL;
                _cleanup_free_ char *yaml = yaml_write(value);

                assert_non_null(yaml);
                read = json_from_text(yaml);
                expect_int(yaml, json_equal(read, value), true);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = { cmocka_unit_test(test_what_is_written_reads_back) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
