/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each test runs in an empty temporary directory of its own. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "document/document.h"
#include "helpers.h"

static void create(const char *path, const char *text) {
        FILE *file = fopen(path, "we");

        assert_non_null(file);
        assert_true(fputs(text, file) >= 0);
        assert_int_equal(fclose(file), 0);
}

static void expect_content(const char *path, const char *expected) {
        _cleanup_free_ char *text = NULL;

        expect_int(path, file_read(path, 100, &text, NULL), 0);
        expect_text(path, text, expected);
}

/* -1 if there is no such file. */
static int mode_of(const char *path) {
        struct stat st;

        return lstat(path, &st) < 0 ? -1 : (int) (st.st_mode & 07777);
}

static void test_read_stops_at_the_cap(void **state) {
        _cleanup_free_ char *written = text_repeat("", "0123456789", 500, ""), *text = NULL;
        size_t size;

        create("file", written);
        assert_int_equal(file_read("file", 4999, &text, &size), -EFBIG);
        assert_null(text);
        assert_int_equal(file_read("file", 5000, &text, &size), 0);
        assert_int_equal(size, 5000);
        assert_string_equal(text, written);
}

static void test_read_does_not_trust_the_stated_size(void **state) {
        _cleanup_free_ char *text = NULL;

        /* procfs gives its files a size of 0. */
        assert_int_equal(file_read("/proc/self/status", 10, &text, NULL), -EFBIG);
        assert_int_equal(file_read("/proc/self/status", MIB, &text, NULL), 0);
        assert_non_null(strstr(text, "\nnonvoluntary_ctxt_switches:"));
}

static void test_read_takes_only_regular_files(void **state) {
        static const struct {
                const char *path;
                int result;
                const char *words;
        } cases[] = {
                { "fifo", -EBADFD, "not a regular file" }, { ".", -EISDIR, "cannot be read" },
                { "missing", -ENOENT, "cannot be read" },  { "loop", -ELOOP, "cannot be read" },
                { "huge", -EFBIG, "larger than 10 MiB" },
        };

        create("empty", "");
        create("huge", "");
        assert_int_equal(truncate("huge", 10 * MIB + 1), 0);
        assert_int_equal(mkfifo("fifo", 0600), 0);
        assert_int_equal(symlink("loop", "loop"), 0);
        assert_int_equal(symlink("empty", "link"), 0);

        expect_content("link", "");
        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(text_done) Text text = {};

                expect_int(c->path, document_file_read(c->path, &text, &problems), c->result);
                expect_problem(&problems, SEVERITY_ERROR, "", 0, c->words);
        }
}

static void test_kernel_files(void **state) {
        const char *stat = "anon_thp 1\n\nanon 2\ninactive_file 3\nfile 4";
        int64_t value;

        assert_int_equal(file_write("value", "1"), -ENOENT);
        create("value", "");
        assert_int_equal(file_write("value", "4096\n"), 0);
        assert_int_equal(file_read_int64("value", &value), 0);
        assert_int_equal(value, 4096);
        create("value", "max\n");
        assert_int_equal(file_read_int64("value", &value), -EINVAL);

        assert_int_equal(keyed_int64(stat, "anon", &value), 0);
        assert_int_equal(value, 2);
        assert_int_equal(keyed_int64(stat, "file", &value), 0);
        assert_int_equal(value, 4);
        assert_int_equal(keyed_int64(stat, "inactive", &value), -ENODATA);
}

static void test_replace(void **state) {
        create("state.new", "left by a crash");
        assert_int_equal(file_replace("state", "the longer text"), 0);
        assert_int_equal(file_replace("state", "short"), 0);
        expect_content("state", "short");
        assert_int_equal(mode_of("state"), 0600);
        assert_int_equal(mode_of("state.new"), -1);

        create("other", "kept");
        assert_int_equal(symlink("other", "state.new"), 0);
        assert_int_equal(file_replace("state", "x"), -ELOOP);
        expect_content("other", "kept");
        expect_content("state", "short");
}

static void test_make(void **state) {
        assert_int_equal(directory_make("a/b/c", 0777), 0);
        assert_int_equal(directory_make("a/b", 0700), 0);
        assert_int_equal(mode_of("a"), 0755);
        assert_int_equal(mode_of("a/b"), 0755);
        assert_int_equal(mode_of("a/b/c"), 0777);

        assert_int_equal(directory_make("d//private//", 0700), 0);
        assert_int_equal(mode_of("d/private"), 0700);

        create("file", "");
        assert_int_equal(directory_make("file", 0700), -ENOTDIR);
        assert_int_equal(directory_make("file/below", 0700), -ENOTDIR);
        assert_int_equal(directory_make("", 0700), -ENOENT);
}

static void test_list(void **state) {
        static const char *const created[] = { "b", ".hidden", "é", "9", "Z", "10" };
        static const char *const listed[] = { "10", "9", "Z", "b", "é" };
        _cleanup_(names_done) Names names = {};

        assert_int_equal(directory_list("missing", &names), 0);
        assert_int_equal(names.count, 0);

        FOREACH_ITEM(name, CASES(created))
                create(*name, "");
        assert_int_equal(directory_list("b", &names), -ENOTDIR);
        assert_int_equal(directory_list(".", &names), 0);
        assert_int_equal(names.count, ELEMENTSOF(listed));
        for (size_t i = 0; i < names.count; i++)
                assert_string_equal(names.items[i], listed[i]);
}

static void test_remove_follows_no_link(void **state) {
        assert_int_equal(directory_make("outside", 0700), 0);
        create("outside/file", "kept");
        assert_int_equal(directory_make("tree/a/b", 0700), 0);
        assert_int_equal(symlink("../outside", "tree/link"), 0);
        assert_int_equal(symlink("../../../outside", "tree/a/b/link"), 0);
        assert_int_equal(symlink("outside", "link"), 0);
        assert_int_equal(mkfifo("tree/a/.fifo", 0600), 0);

        assert_int_equal(directory_remove("tree"), 0);
        assert_int_equal(directory_remove("link"), 0);
        assert_int_equal(directory_remove("missing"), 0);
        assert_int_equal(mode_of("tree"), -1);
        assert_int_equal(mode_of("link"), -1);
        expect_content("outside/file", "kept");
}

static void test_remove_tree_with_the_names_it_uses_itself(void **state) {
        for (int i = 0; i < 20; i++)
                assert_int_equal(directory_make(AT("tree/deleting-%i/a/b/c", i), 0700), 0);
        assert_int_equal(directory_remove("tree"), 0);
        assert_int_equal(mode_of("tree"), -1);
}

static void test_remove_tree_deeper_than_paths_and_descriptors(void **state) {
        struct rlimit saved;
        int r;

        for (int depth = 0; depth < PATH_MAX / 8; depth++) {
                assert_int_equal(mkdir("one-level-down", 0700), 0);
                assert_int_equal(chdir("one-level-down"), 0);
                create("file", "");
        }
        assert_int_equal(chdir(*state), 0);

        assert_int_equal(getrlimit(RLIMIT_NOFILE, &saved), 0);
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, saved.rlim_max }), 0);
        r = directory_remove("one-level-down");
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &saved), 0);

        assert_int_equal(r, 0);
        assert_int_equal(mode_of("one-level-down"), -1);
}

static void test_text_that_is_too_long_does_not_pass_for_other_text(void **state) {
        _cleanup_free_ char *slashes = text_repeat("", "/", 2 * (size_t) PATH_MAX, "");

        assert_true(endswith(AT("%s", slashes), "/..."));
        assert_int_equal(access(FILE_PATH("%.1000s", slashes), F_OK), 0);
        assert_true(access(FILE_PATH("%s/missing", slashes), F_OK) < 0 && errno == ENAMETOOLONG);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_text_that_is_too_long_does_not_pass_for_other_text),
                IN_SCRATCH_DIRECTORY(test_read_stops_at_the_cap),
                IN_SCRATCH_DIRECTORY(test_read_does_not_trust_the_stated_size),
                IN_SCRATCH_DIRECTORY(test_read_takes_only_regular_files),
                IN_SCRATCH_DIRECTORY(test_kernel_files),
                IN_SCRATCH_DIRECTORY(test_replace),
                IN_SCRATCH_DIRECTORY(test_make),
                IN_SCRATCH_DIRECTORY(test_list),
                IN_SCRATCH_DIRECTORY(test_remove_follows_no_link),
                IN_SCRATCH_DIRECTORY(test_remove_tree_with_the_names_it_uses_itself),
                IN_SCRATCH_DIRECTORY(test_remove_tree_deeper_than_paths_and_descriptors),
        };

        (void) umask(077);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
