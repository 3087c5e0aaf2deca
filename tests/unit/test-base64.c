/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/base64.h"
#include "helpers.h"

static void test_round_trip(void **state) {
        static const char *const texts[][2] = { { "a", "YQ==" },
                                                { "ab", "YWI=" },
                                                { "abc?>>", "YWJjPz4+" } };
        _cleanup_(arena_done) Arena arena = {};

        for (size_t i = 0; i < ELEMENTSOF(texts); i++) {
                _cleanup_free_ char *encoded = base64_encode(texts[i][0], strlen(texts[i][0]));
                char *plain;

                assert_string_equal(encoded, texts[i][1]);
                assert_int_equal(base64_decode(&arena, encoded, &plain, NULL), 0);
                assert_string_equal(plain, texts[i][0]);
        }
}

static void test_what_is_taken(void **state) {
        static const char *const bad[] = { "YQ", "YQ==YQ==", "YWJj-WJj", "YW Jj", "Y===" };
        _cleanup_(arena_done) Arena arena = {};
        char *plain;
        size_t size;

        for (size_t i = 0; i < ELEMENTSOF(bad); i++)
                assert_int_equal(base64_decode(&arena, bad[i], &plain, &size), -EBADMSG);
        assert_true(base64_decode(&arena, "\n", &plain, &size) == 0 && size == 0);
        assert_true(base64_decode(&arena, "YQ\r\nBi\n", &plain, &size) == 0 && size == 3);
        assert_memory_equal(plain, "a\0b", 4);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_round_trip),
                cmocka_unit_test(test_what_is_taken),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
