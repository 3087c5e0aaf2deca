/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Strings, times and arenas. */
#include <stdalign.h>

#include "base/arena.h"
#include "base/clock.h"
#include "helpers.h"

static void test_comparisons(void **state) {
        assert_true(streq(NULL, NULL));
        assert_false(streq("", NULL));
        assert_string_equal(startswith("unix:///run", "unix://"), "/run");
        assert_null(startswith("un", "unix"));
        assert_true(endswith("PodList", "List"));
        assert_false(endswith("st", "List"));
        assert_true(TEXT_IN("b", "a", "b"));
        assert_false(TEXT_IN(NULL, "a", ""));
}

static void test_format_and_replace(void **state) {
        char buffer[4], *text = NULL;

        assert_int_equal(TEXT_FORMAT(buffer, "%s", "abc"), 0);
        assert_int_equal(TEXT_FORMAT(buffer, "%s", "wxyz"), -ENAMETOOLONG);
        assert_string_equal(buffer, "wxy");

        assert_int_equal(text_replace(&text, "one two"), 0);
        assert_int_equal(text_replace(&text, text + 4), 0);
        assert_string_equal(text, "two");
        assert_int_equal(text_replace(&text, NULL), 0);
        assert_null(text);
}

static void test_to_int64(void **state) {
        static const struct {
                const char *text;
                int result;
                int64_t value;
        } cases[] = {
                { "010", 0, 10 },
                { "-42", 0, -42 },
                { "9223372036854775807", 0, INT64_MAX },
                { "-9223372036854775808", 0, INT64_MIN },
                { "9223372036854775808", -ERANGE },
                { "", -EINVAL },
                { "-", -EINVAL },
                { "+1", -EINVAL },
                { " 1", -EINVAL },
                { "1\n", -EINVAL },
                { "0x10", -EINVAL },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                int64_t value = 0;

                expect_int(c->text, text_to_int64(c->text, &value), c->result);
                expect_int(c->text, value, c->value);
        }
}

static void test_printable(void **state) {
        static const struct {
                const char *label, *text, *printable;
        } cases[] = {
                { "UTF-8", "a é € 😀", "a é € 😀" },
                { "controls", "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
                { "C1 control", "\xc2\x9b", "\\xc2\\x9b" },
                { "direction override", "\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac" },
                { "overlong", "\xc0\xaf\xe0\x80\xaf", "\\xc0\\xaf\\xe0\\x80\\xaf" },
                { "surrogate", "\xed\xa0\x80", "\\xed\\xa0\\x80" },
                { "beyond Unicode", "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" },
                { "after invalid bytes", "\xff\xc3\xc3\xa9", "\\xff\\xc3é" },
                { "cut short", "a\xe2\x82", "a\\xe2\\x82" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *printable = text_printable(c->text);

                expect_text(c->label, printable, c->printable);
        }
}

static void test_distance(void **state) {
        _cleanup_free_ char *long_text = text_repeat("", "a", 64, "");

        assert_int_equal(text_distance("kitten", "sitting"), 3);
        assert_int_equal(text_distance("hostPid", "hostPID"), 0);
        assert_int_equal(text_distance("imgae", "image"), 1);
        assert_int_equal(text_distance("", "abc"), 3);
        assert_int_equal(text_distance("abc", ""), 3);
        assert_int_equal(text_distance("a", long_text + 1), 62);
        assert_int_equal(text_distance("a", long_text), SIZE_MAX);
}

static void test_digest(void **state) {
        Digest digest;

        assert_int_equal(text_digest("abc", 3, &digest), 0);
        assert_string_equal(digest.hex, "ba7816bf8f01cfea414140de5dae2223"); /* FIPS 180's example */
}

static void test_timestamps(void **state) {
        static const char *const bad[] = { "", "2001-09-09", "2001-09-09T01:46:40", "2001-13-09T01:46:40Z",
                                           "2001-09-09T01:46:40Zx" };
        const usec_t billennium = 1000000000 * USEC_PER_SEC;
        usec_t parsed;

        assert_int_equal(setenv("TZ", "JST-9", 1), 0);
        tzset();
        assert_string_equal(timestamp_format(billennium + 999999).text, "2001-09-09T01:46:40Z");
        assert_int_equal(timestamp_parse("2001-09-09T01:46:40Z", &parsed), 0);
        assert_int_equal(parsed, billennium);
        assert_int_equal(timestamp_parse("2001-09-09T03:16:40.250000999+01:30", &parsed), 0);
        assert_int_equal(parsed, billennium + 250000);
        FOREACH_ITEM(text, CASES(bad))
                expect_int(*text, timestamp_parse(*text, &parsed), -EINVAL);
}

static void test_durations(void **state) {
        static const struct {
                const char *text;
                usec_t usec;
                const char *formatted;
        } cases[] = {
                { "0", 0, "0s" },
                { "3000ns", 3, "0s" },
                { "7us", 7, "0s" },
                { "7µs", 7, "0s" },
                { "1999ms", 1999000, "1s" },
                { ".5s", 500000, "0s" },
                { "80s", 80000000, "1m20s" },
                { "5m", 300000000, "5m0s" },
                { "1.5h", 5400000000, "1h30m0s" },
                { "25h1m2s", 90062000000, "25h1m2s" },
        };
        static const char *const bad[] = {
                "", "5", "s", ".s", "1d", "-1s", "1e3s", "1m 2s", "1.2.3s", "1m2"
        };
        usec_t usec;

        FOREACH_ITEM(c, CASES(cases)) {
                expect_int(c->text, duration_parse(c->text, &usec), 0);
                expect_int(c->text, usec, c->usec);
                expect_text(c->text, duration_format(c->usec).text, c->formatted);
        }
        FOREACH_ITEM(text, CASES(bad))
                expect_int(*text, duration_parse(*text, &usec), -EINVAL);
        assert_int_equal(duration_parse("3000000h", &usec), -ERANGE);
}

static void test_arena_pieces_are_zeroed_aligned_and_apart(void **state) {
        static const size_t sizes[] = { 1, 0, 17, 1000, 1024, 3, 70000, 5 };
        _cleanup_(arena_done) Arena arena = {};
        const char *first = arena_printf(&arena, "%s-%i", "pod", 7);

        FOREACH_ITEM(size, CASES(sizes)) {
                unsigned char *piece = arena_alloc(&arena, *size, 1);

                assert_non_null(piece);
                assert_int_equal((uintptr_t) piece % alignof(max_align_t), 0);
                for (size_t i = 0; i < *size; i++)
                        assert_int_equal(piece[i], 0);
                memset(piece, 0xff, *size);
        }
        assert_string_equal(first, "pod-7");
        assert_false(arena.exhausted);
}

static void test_arena_remembers_failure(void **state) {
        Arena arena = {};

        assert_null(arena_alloc(&arena, SIZE_MAX / 2 + 2, 2));
        assert_null(arena_alloc(&arena, SIZE_MAX, 1));
        assert_string_equal(arena_strdup(&arena, "still usable"), "still usable");
        assert_true(arena.exhausted);
        arena_done(&arena);
        assert_false(arena.exhausted);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_comparisons),
                cmocka_unit_test(test_format_and_replace),
                cmocka_unit_test(test_to_int64),
                cmocka_unit_test(test_printable),
                cmocka_unit_test(test_distance),
                cmocka_unit_test(test_digest),
                cmocka_unit_test(test_timestamps),
                cmocka_unit_test(test_durations),
                cmocka_unit_test(test_arena_pieces_are_zeroed_aligned_and_apart),
                cmocka_unit_test(test_arena_remembers_failure),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
