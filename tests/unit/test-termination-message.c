/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/stat.h>

#include "base/file.h"
#include "helpers.h"
#include "logs/termination-message.h"

#define RECORD "2026-01-01T00:00:00.000000000Z stdout F "

/* Takes over the texts. */
static void expect_words(char *file, char *log, size_t max_bytes, char *expected) {
        _cleanup_free_ char *words = NULL;

        assert_int_equal(file_replace("file", file), 0);
        assert_int_equal(file_replace("log", log), 0);
        words = termination_message_read("file", "log", max_bytes);
        expect_text("words", words, expected);
        free(file);
        free(log);
        free(expected);
}

static void test_the_file_wins_and_its_end_counts(void **state) {
        expect_words(strdup("bye"), strdup(RECORD "log\n"), 100, strdup("bye"));
        expect_words(strdup("goodbye"), strdup(""), 4, strdup("good"));
        expect_words(text_repeat("lost", "x", 4095, "y"), strdup(""), 12288,
                     text_repeat("", "x", 4095, "y"));
        expect_words(strdup(""), strdup(""), 100, NULL);
}

static void test_the_log_gives_80_lines_or_2048_bytes(void **state) {
        expect_words(strdup(""), text_repeat(RECORD "lost\n", RECORD "x\n", 80, ""), 4096,
                     text_repeat("", "x\n", 80, ""));
        expect_words(strdup(""), text_repeat(RECORD, "x", 5000, "\n"), 4096,
                     text_repeat("", "x", 2047, "\n"));
        expect_words(strdup(""), text_repeat(RECORD, "x", 50000, "\n" RECORD "end\n"), 3, strdup("end"));
}

static void test_only_a_plain_file_is_read(void **state) {
        assert_int_equal(file_replace("secret", "secret"), 0);
        assert_int_equal(symlink("secret", "link"), 0);
        assert_int_equal(mkfifo("fifo", 0600), 0);
        assert_null(termination_message_read("link", "link", 100));
        assert_null(termination_message_read("fifo", "missing", 100));
}

static void test_each_run_has_a_file_and_two_are_kept(void **state) {
        const PodRecord record = { .directory = *state };
        struct stat st = {};
        Error error;

        for (uint32_t attempt = 9; attempt <= 11; attempt++)
                assert_int_equal(termination_message_prepare(&record, "a", attempt, &error), 0);
        assert_int_equal(access("containers/a/00000009", F_OK), -1);
        assert_int_equal(stat("containers/a/0000000a", &st), 0);
        assert_int_equal(st.st_mode, S_IFREG | 0666);

        assert_true(termination_message_path_is_own(&record, AT("%s/containers/a/1f", record.directory)));
        assert_false(
                termination_message_path_is_own(&record, AT("%s/containers/../../other", record.directory)));
        assert_false(termination_message_path_is_own(&record, "/etc/shadow"));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_the_file_wins_and_its_end_counts),
                IN_SCRATCH_DIRECTORY(test_the_log_gives_80_lines_or_2048_bytes),
                IN_SCRATCH_DIRECTORY(test_only_a_plain_file_is_read),
                IN_SCRATCH_DIRECTORY(test_each_run_has_a_file_and_two_are_kept),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
