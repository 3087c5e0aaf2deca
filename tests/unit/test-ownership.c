/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/resource.h>
#include <sys/syscall.h>

#include "scratch.h"
#include "volume/ownership.h"

/* Only root can give files to a group that is not its own. */
static gid_t group(void) {
        return geteuid() == 0 ? 3000 : getegid();
}

/* Stands in for the C library's, since making a file immutable needs privileges. */
#define IMMUTABLE_MODE 0404

int fchownat(int fd, const char *file, uid_t owner, gid_t group, int flag) {
        struct stat st;

        if (fstat(fd, &st) == 0 && (st.st_mode & ALLPERMS) == IMMUTABLE_MODE) {
                errno = EPERM;
                return -1;
        }
        return (int) syscall(SYS_fchownat, fd, file, owner, group, flag);
}

static void test_a_tree_is_given(void **state) {
        static const struct {
                const char *path;
                mode_t mode;
        } given[] = {
                { "v", S_IFDIR | 02775 },          { "v/d", S_IFDIR | 03770 },
                { "v/d/.secret", S_IFREG | 0660 }, { "v/program", S_IFREG | 04771 },
                { "v/link", S_IFLNK | 0777 },
        };

        make_directory("v/d", 01700);
        make_empty_file("v/d/.secret", 0400);
        make_empty_file("v/program", 04711);
        make_link("v/link", "nowhere");

        assert_false(ownership_is_set("v", group()));
        assert_int_equal(ownership_set_tree("v", group(), &(int){ 0 }), 0);
        assert_true(ownership_is_set("v", group()));
        FOREACH_ITEM(file, CASES(given)) {
                expect_mode(file->path, file->mode);
                expect_int(file->path, status_of(file->path).st_gid, group());
        }
}

static void test_links_are_not_followed(void **state) {
        make_directory("v", 0700);
        make_directory("outside", 0700);
        make_empty_file("outside/file", 0600);
        make_link("v/directory", "../outside");
        make_link("v/file", "../outside/file");

        assert_int_equal(ownership_set_tree("v", group(), &(int){ 0 }), 0);
        expect_mode("outside", S_IFDIR | 0700);
        expect_mode("outside/file", S_IFREG | 0600);
        assert_int_equal(status_of("outside/file").st_gid, status_of(".").st_gid);
}

/* OnRootMismatch would take it for a tree that is done. */
static void test_a_walk_that_fails_leaves_the_top(void **state) {
        _cleanup_free_ char *deep = text_repeat("v", "/d", 300, "");

        make_directory(deep, 0700);
        assert_int_equal(ownership_set_tree("v", group(), &(int){ 0 }), -ELOOP);
        assert_false(ownership_is_set("v", group()));
}

static void test_a_file_that_cannot_be_changed_leaves_the_top(void **state) {
        int first_error = 0;

        make_directory("v/d", 0700);
        make_empty_file("v/d/immutable", IMMUTABLE_MODE);
        make_empty_file("v/other", 0600);

        assert_int_equal(ownership_set_tree("v", group(), &first_error), 0);
        assert_int_equal(first_error, -EPERM);
        expect_mode("v/other", S_IFREG | 0660);
        assert_false(ownership_is_set("v", group()));
}

static void test_a_file_that_cannot_be_opened_fails_the_walk(void **state) {
        int first = open(".", O_PATH | O_CLOEXEC), second = open(".", O_PATH | O_CLOEXEC), r;
        struct rlimit before;

        safe_close(first);
        safe_close(second);
        make_directory("v", 0700);
        make_empty_file("v/file", 0600);

        /* Enough to open the top and to list it. */
        assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t) second + 1, before.rlim_max }),
                         0);
        r = ownership_set_tree("v", group(), &(int){ 0 });
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);

        assert_int_equal(r, -EMFILE);
        assert_false(ownership_is_set("v", group()));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_a_tree_is_given),
                IN_SCRATCH_DIRECTORY(test_links_are_not_followed),
                IN_SCRATCH_DIRECTORY(test_a_walk_that_fails_leaves_the_top),
                IN_SCRATCH_DIRECTORY(test_a_file_that_cannot_be_changed_leaves_the_top),
                IN_SCRATCH_DIRECTORY(test_a_file_that_cannot_be_opened_fails_the_walk),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
