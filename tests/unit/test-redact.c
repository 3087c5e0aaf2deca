/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/redact.h"
#include "helpers.h"

static void test_values_are_found_as_programs_print_them(void **state) {
        static const struct {
                const char *value, *text, *expected;
        } cases[] = {
                { "correct-horse", "no such thing", "no such thing" },
                { "correct-horse", "", "" },
                { "correct-horse", "exec: \"a --pw=correct-horse\": not found",
                  "exec: \"a --pw=" REDACTED "\": not found" },
                { "correct-horse", "correct-horse, correct-horse", REDACTED ", " REDACTED },
                { "correct-horse", "cut at correct-h", "cut at " REDACTED },
                { "first line\nsecond line", "\"first line\\nsecond line\"",
                  "\"" REDACTED "\\n" REDACTED "\"" },
                { "ab\"cd\n", "\"ab\\\"cd\\n\"", "\"" REDACTED "\\\"" REDACTED "\\n\"" },
                { "pin", "pin, but not spinning", REDACTED ", but not spinning" },
                { "", "anything", "anything" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                SecretValue values[] = { { "another value", 13 }, { c->value, strlen(c->value) } };
                _cleanup_free_ char *redacted =
                        text_redact(c->text, &(SecretValues){ values, ELEMENTSOF(values) });

                expect_text(c->text, redacted, c->expected);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_values_are_found_as_programs_print_them),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
