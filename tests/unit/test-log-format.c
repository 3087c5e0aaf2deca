/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/mman.h>

#include "helpers.h"
#include "logs/format.h"

#define T1 "2024-01-02T03:04:05.000000001Z "
#define T2 "2024-01-02T03:04:06.500000000+01:00 "

static void expect_decoded(const char *log, bool timestamps, const char *expected) {
        for (size_t piece = 1, size = strlen(log); piece <= size; piece++) {
                LogDecoder decoder = { .timestamps = timestamps };
                char buffer[1024], text[512] = "", *end = text;

                for (size_t at = 0; at < size; at += piece) {
                        size_t n = MIN(piece, size - at), growth = log_decode_growth(&decoder, n);

                        memcpy(buffer + growth, log + at, n);
                        end = mempcpy(end, buffer, log_decode(&decoder, buffer + growth, n, buffer));
                }
                expect_text(AT("in pieces of %zu: %s", piece, log), text, expected);
        }
}

static void test_decode(void **state) {
        static const struct {
                const char *log, *plain, *timed;
        } cases[] = {
                { T1 "stdout F one\n" T2 "stderr F two\n", "one\ntwo\n", T1 "one\n" T2 "two\n" },
                { T1 "stdout F  P  F \r\n", " P  F \r\n", T1 " P  F \r\n" },
                { T1 "stdout F \n", "\n", T1 "\n" },
                { T1 "stdout P a\n" T2 "stdout P b \n" T2 "stdout F c\n" T2 "stdout F d\n", "ab c\nd\n",
                  T1 "ab c\n" T2 "d\n" },
                { T1 "stdout P prompt> \n", "prompt> ", T1 "prompt> " },
                { T1 "stdout F being writ", "being writ", T1 "being writ" },
                /* A damaged record does not spoil the next. */
                { T1 "std\n" T2 "stdout F two\n", "\ntwo\n", T1 "\n" T2 "two\n" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                expect_decoded(c->log, /* timestamps= */ false, c->plain);
                expect_decoded(c->log, /* timestamps= */ true, c->timed);
        }
}

static void test_times_have_the_kubelets_form(void **state) {
#define SECOND "2024-01-02T03:04:05"
        static const struct {
                const char *written, *shown;
        } cases[] = {
                { SECOND ".123456789+00:00", SECOND ".123456789Z" },
                { SECOND ".1234567Z", SECOND ".123456700Z" },
                { SECOND "Z", SECOND ".000000000Z" },
                { SECOND "+00:00", SECOND ".000000000Z" },
                { SECOND ".5-00:30", SECOND ".500000000-00:30" },
                { "damaged", "damaged" },
                { SECOND ".5", SECOND ".5" },
                { SECOND ".12345678901234567890Z", SECOND ".123456789012345" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_decoded(AT("%s stdout F a\n%s stdout F b\n", c->written, c->written),
                               /* timestamps= */ true, AT("%s a\n%s b\n", c->shown, c->shown));

                /* Records that are nothing but a time grow most. */
#define FIVE_TIMES(text) text text text text text
        expect_decoded(FIVE_TIMES(SECOND "Z\n" SECOND "Z\n"), /* timestamps= */ true,
                       FIVE_TIMES(SECOND ".000000000Z\n" SECOND ".000000000Z\n"));
}

static void test_decode_keeps_binary_output(void **state) {
        char log[] = T1 "stdout F \0\xff\n";

        assert_int_equal(log_decode(&(LogDecoder){}, log, sizeof(log) - 1, log), 3);
        assert_memory_equal(log, "\0\xff\n", 3);
}

/* The text comes after a hole, which reads as zeros. */
static off_t tail_of(off_t hole, const char *text, int64_t records) {
        _cleanup_close_ int fd = memfd_create("log", MFD_CLOEXEC);
        off_t start = -1;

        assert_int_equal(pwrite(fd, text, strlen(text), hole), strlen(text));
        assert_int_equal(log_find_tail(fd, records, &start), 0);
        return start;
}

static void test_tail(void **state) {
        static const struct {
                const char *text;
                int64_t records;
                off_t start;
        } cases[] = {
                { "", 0, 0 },
                { "", 5, 0 },
                { "a\nbb\nccc\n", 0, 9 },
                { "a\nbb\nccc\n", 1, 5 },
                { "a\nbb\nccc\n", 2, 2 },
                { "a\nbb\nccc\n", 3, 0 },
                { "a\nbb\nccc\n", INT64_MAX, 0 },
                /* A record that is being written is not counted, and never entered in the middle. */
                { "a\nbb\ncc", 0, 5 },
                { "a\nbb\ncc", 1, 2 },
                { "cc", 0, 0 },
                /* A long line has several records, of 8 bytes each here. */
                { "t s F a\nt s P b\nt s P c\nt s F d\n", 1, 8 },
                { "t s P a\nt s F b\nt s F P\n", 1, 16 },
                { "t s P a\nt s F b\nt s F c\n", 2, 0 },
                { "t s F a\nt s P b\nt s P c\n", 1, 8 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(AT("%jd of %s", (intmax_t) c->records, c->text), tail_of(0, c->text, c->records),
                           c->start);
}

static void test_tail_of_a_long_log(void **state) {
        _cleanup_free_ char *text = text_repeat("", "1234567\n", 5000, "");
        static const int64_t counts[] = { 2047, 2048, 2049, 4096, 4999, 5000 }; /* 2048 records are 16 KiB */

        FOREACH_ITEM(count, CASES(counts))
                expect_int(AT("%jd", (intmax_t) *count), tail_of(0, text, *count), (5000 - *count) * 8);
}

static void test_tail_of_a_line_that_spans_blocks(void **state) {
        _cleanup_free_ char *text =
                text_repeat("t stdout F first\n", "t stdout P 12\n", 5000, "t stdout F end\n");

        assert_int_equal(tail_of(0, text, 1), strlen("t stdout F first\n"));
}

static void test_tail_stops_looking(void **state) {
        assert_int_equal(tail_of(LOG_TAIL_BYTES_MAX - MIB, "\nlast\n", 2), 0);
        assert_int_equal(tail_of(LOG_TAIL_BYTES_MAX + MIB, "\nlast\n", 2), LOG_TAIL_BYTES_MAX + MIB + 1);
        assert_int_equal(log_find_tail(-1, 1, &(off_t){ 0 }), -EBADF);
}

static void test_since(void **state) {
        enum {
                RECORDS = 3000,
                RECORD_BYTES = 32
        };
        static const int seconds[] = { 0, 1, 2, 1499, RECORDS - 1, RECORDS };
        _cleanup_close_ int fd = memfd_create("log", MFD_CLOEXEC);
        off_t start;

        assert_int_equal(log_find_since(fd, USEC_PER_SEC, &start), 0);
        assert_int_equal(start, 0);

        for (usec_t second = 0; second < RECORDS; second++)
                assert_int_equal(
                        dprintf(fd, "%s stdout F x\n", timestamp_format(second * USEC_PER_SEC).text),
                        RECORD_BYTES);
        assert_true(dprintf(fd, "2999-01") > 0);
        FOREACH_ITEM(second, CASES(seconds)) {
                assert_int_equal(log_find_since(fd, *second * USEC_PER_SEC, &start), 0);
                expect_int(AT("%i", *second), start, (off_t) *second * RECORD_BYTES);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_decode),
                cmocka_unit_test(test_times_have_the_kubelets_form),
                cmocka_unit_test(test_decode_keeps_binary_output),
                cmocka_unit_test(test_tail),
                cmocka_unit_test(test_tail_of_a_long_log),
                cmocka_unit_test(test_tail_of_a_line_that_spans_blocks),
                cmocka_unit_test(test_tail_stops_looking),
                cmocka_unit_test(test_since),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
