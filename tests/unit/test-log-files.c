/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <zlib.h>

#include "base/file.h"
#include "helpers.h"
#include "logs/directory.h"
#include "logs/rotated-files.h"

/* The names of the files of "main/0.log" that were rotated so many seconds after 1970. */
#define ROTATED(second) "0.log.19700101-00000" #second

typedef struct Fixture {
        Arena arena;
        char top[32];
        const char *log;
} Fixture;

static const atomic_bool no = false, yes = true;

static const char *path_of(Fixture *f, const char *name) {
        return arena_printf(&f->arena, "%s/main/%s", f->top, name);
}

static int set_up(void **state) {
        Fixture *f = *state = calloc(1, sizeof(Fixture));

        *f = (Fixture){ .top = "/tmp/keelet-test-XXXXXX" };
        assert_non_null(mkdtemp(f->top));
        f->log = path_of(f, "0.log");
        return directory_make(path_of(f, ""), 0700);
}

static int tear_down(void **state) {
        _cleanup_free_ Fixture *f = *state;

        arena_done(&f->arena);
        return directory_remove(f->top);
}

static void put(Fixture *f, const char *name, const char *text) {
        assert_int_equal(file_replace(path_of(f, name), text), 0);
}

/* "NAME=TEXT " for each file. */
static const char *contents(Fixture *f) {
        _cleanup_(names_done) Names names = {};
        const char *all = "";

        assert_int_equal(directory_list(path_of(f, ""), &names), 0);
        FOREACH_ITEM(name, names) {
                gzFile file = gzopen(path_of(f, *name), "rb");
                char text[64] = "";

                assert_true(gzread(file, text, sizeof(text) - 1) >= 0);
                assert_int_equal(gzdirect(file), !endswith(*name, ".gz"));
                assert_int_equal(gzclose(file), Z_OK);
                all = arena_printf(&f->arena, "%s%s=%s ", all, *name, text);
        }
        return all;
}

static int rotate(Fixture *f, const char *text, int64_t max_files, int second) {
        _cleanup_free_ char *rotated = NULL;

        put(f, "0.log", text);
        return log_file_rotate(f->log, max_files, second * USEC_PER_SEC, &rotated);
}

static void test_the_newest_files_are_kept(void **state) {
        Fixture *f = *state;

        put(f, "0.log.mine", "x");
        put(f, "1" ROTATED(0), "y");
        for (int i = 1; i <= 5; i++) {
                assert_int_equal(rotate(f, arena_printf(&f->arena, "%i", i), 4, i), 0);
                assert_int_equal(log_file_compress(f->log, &no), 0);
        }
        assert_string_equal(contents(f), ROTATED(3) ".gz=3 " ROTATED(4) ".gz=4 " ROTATED(
                                                 5) "=5 0.log.mine=x 1" ROTATED(0) "=y ");

        assert_int_equal(rotate(f, "6", 2, 6), 0);
        assert_string_equal(contents(f), ROTATED(6) "=6 0.log.mine=x 1" ROTATED(0) "=y ");
}

static void test_nothing_is_overwritten(void **state) {
        Fixture *f = *state;

        assert_int_equal(rotate(f, "a", 5, 1), 0);
        assert_int_equal(log_file_restore(f->log, path_of(f, ROTATED(1))), 0);
        assert_string_equal(contents(f), "0.log=a ");

        assert_int_equal(rotate(f, "a", 5, 1), 0);
        assert_int_equal(rotate(f, "b", 5, 1), -EEXIST);
        assert_int_equal(log_file_restore(f->log, path_of(f, ROTATED(1))), -EEXIST);
        assert_string_equal(contents(f), "0.log=b " ROTATED(1) "=a ");
}

static void test_an_interrupted_compression_is_made_good(void **state) {
        Fixture *f = *state;

        for (int i = 1; i <= 2; i++)
                assert_int_equal(rotate(f, "a", 5, i), 0);
        assert_int_equal(log_file_compress(f->log, &yes), -ECANCELED);
        assert_string_equal(contents(f), ROTATED(1) "=a " ROTATED(2) "=a ");
        assert_int_equal(log_file_compress(f->log, &no), 0);

        put(f, ROTATED(1), "a");
        put(f, ROTATED(2) ".tmp", "half");
        assert_int_equal(rotate(f, "b", 4, 3), 0);
        assert_int_equal(log_file_compress(f->log, &no), 0);
        assert_string_equal(contents(f), ROTATED(1) ".gz=a " ROTATED(2) ".gz=a " ROTATED(3) "=b ");
}

static void test_a_reader_finds_a_renamed_log(void **state) {
        _cleanup_close_ int fd = -EBADF;
        Fixture *f = *state;
        char text[2] = "";

        assert_int_equal(log_file_open(f->log), -ENOENT);
        assert_int_equal(rotate(f, "a", 5, 1), 0);
        assert_int_equal(rotate(f, "b", 5, 2), 0);
        fd = log_file_open(f->log);
        assert_int_equal(read(fd, text, 1), 1);
        assert_string_equal(text, "b");

        assert_false(log_file_is_replaced(f->log, fd));
        assert_int_equal(log_file_restore(f->log, path_of(f, ROTATED(2))), 0);
        assert_false(log_file_is_replaced(f->log, fd));
        put(f, "0.log", "c");
        assert_true(log_file_is_replaced(f->log, fd));
}

static void test_rotated_files_go_with_their_run(void **state) {
        Fixture *f = *state;
        const PodRecord record = { .log_directory = f->top };
        uint32_t attempt = 0;
        Error error;

        for (int i = 1; i <= 2; i++)
                assert_int_equal(rotate(f, "a", 5, i), 0);
        assert_int_equal(log_file_compress(f->log, &no), 0);
        put(f, "1.log.19700101-000003", "b");
        assert_int_equal(logs_prepare(&record, "main", &attempt, &error), 0);
        assert_int_equal(attempt, 2);
        assert_string_equal(contents(f), "1.log.19700101-000003=b ");
}

static void test_a_removed_directory_stays_away(void **state) {
        _cleanup_free_ char *rotated = NULL;
        Fixture *f = *state;

        assert_int_equal(directory_remove(f->top), 0);
        assert_int_equal(log_file_rotate(f->log, 5, 0, &rotated), -ENOENT);
        assert_int_equal(log_file_compress(f->log, &no), 0);
        assert_int_equal(access(f->top, F_OK), -1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
        const struct CMUnitTest tests[] = {
                TEST(test_the_newest_files_are_kept),
                TEST(test_nothing_is_overwritten),
                TEST(test_an_interrupted_compression_is_made_good),
                TEST(test_a_reader_finds_a_renamed_log),
                TEST(test_rotated_files_go_with_their_run),
                TEST(test_a_removed_directory_stays_away),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
