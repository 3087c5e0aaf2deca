/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "image/reference.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void test_grammar(void **state) {
        static const char *const valid[] = {
                "a",
                "a:1",
                "a/b/c:V_1.x-y",
                "a__b",
                "a---b.c",
                "localhost/a",
                "Example.test:5000/a",
                "[::1]:5000/a",
                ("a@sha256:" HEX),
                ("a:1@sha512:" HEX HEX),
        };
        static const char *const invalid[] = {
                "",
                "A",
                "a/B",
                "a:",
                "a:-1",
                "a:1:2",
                "/a",
                "a/",
                "a//b",
                "a___b",
                "a..b",
                "a-",
                "a b",
                "https://example.test/a",
                "example.test:x/a",
                "[]/a",
                "a@",
                "a@sha256:00",
                ("a@md5:" HEX),
                HEX,
        };

        FOREACH_ITEM(image, CASES(valid))
                expect_int(*image, image_reference_is_valid(*image), true);
        FOREACH_ITEM(image, CASES(invalid))
                expect_int(*image, image_reference_is_valid(*image), false);
        assert_false(image_reference_is_valid(NULL));
}

static void test_lengths(void **state) {
        static const struct {
                const char *prefix;
                size_t longest;
        } cases[] = {
                { "", 247 },
                { "example.test/", 255 },
                { "a:", 128 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *fits = text_repeat(c->prefix, "x", c->longest, ""),
                                    *too_long = text_repeat(fits, "x", 1, "");

                expect_int(c->prefix, image_reference_is_valid(fits), true);
                expect_int(c->prefix, image_reference_is_valid(too_long), false);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_grammar),
                cmocka_unit_test(test_lengths),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
