/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <pthread.h>
#include <stdatomic.h>

#include "scratch.h"
#include "volume/subpath.h"

static void test_expressions(void **state) {
        static const struct {
                const char *expression, *path, *message;
        } cases[] = {
                { "$(A)/b", "a/b" },
                { "$$(NONE)/$A/$(", "$(NONE)/$A/$(" },
                { "a..b/..c", "a..b/..c" },
                { "$(NONE)$(EMPTY)$(NONE)", .message = "missing value for EMPTY, NONE" },
                { "a/$(UP)", .message = "unable to provision SubPath `a/$(UP)`: must not contain '..'" },
                { "$(ROOT)", .message = "error SubPath `$(ROOT)` must not be an absolute path" },
        };
        StringPair pairs[] = { { "A", "a" }, { "EMPTY", "" }, { "ROOT", "/etc" }, { "UP", ".." } };
        const StringMap environment = { pairs, ELEMENTSOF(pairs) };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                const VolumeMount mount = { .sub_path_expression = c->expression };
                const char *path = NULL;
                Error error;
                int r = subpath_of_mount(&arena, &mount, &environment, &path, &error);

                expect_text(c->expression, r < 0 ? error.message : NULL, c->message);
                expect_text(c->expression, path, c->path);
        }
}

/* The inode that a subpath leads to, or the failure. */
static int64_t reach(const char *subpath) {
        _cleanup_close_ int fd = subpath_open("volume", subpath);
        struct stat st;

        return fd < 0 ? fd : fstat(fd, &st) < 0 ? -errno : (int64_t) st.st_ino;
}

static void test_links_that_stay_inside_are_followed(void **state) {
        static const char *const subpaths[] = { "d/file", "./d//file", "relative/file", "absolute/file",
                                                "around" };

        make_directory("volume/d", 0755);
        make_empty_file("volume/d/file", 0644);
        make_link("volume/relative", "d");
        make_link("volume/absolute", AT("%s/volume/d", (const char *) *state));
        make_link("volume/around", "../volume/d/file");

        FOREACH_ITEM(subpath, CASES(subpaths))
                expect_int(*subpath, reach(*subpath), (int64_t) status_of("volume/d/file").st_ino);
        expect_int(".", reach("."), (int64_t) status_of("volume").st_ino);
        expect_int("below a file", reach("d/file/x"), -ENOTDIR);
}

static void test_links_that_lead_outside_are_refused(void **state) {
        static const char *const subpaths[] = { "relative", "absolute",        "relative/new", "up",
                                                "dangling", "dangling/deeper", "loop" };

        make_directory("volume", 0755);
        make_directory("volume-2", 0755);
        make_link("volume/relative", "../volume-2");
        make_link("volume/absolute", AT("%s/volume-2", (const char *) *state));
        make_link("volume/up", "..");
        make_link("volume/dangling", "../volume-2/new");
        make_link("volume/loop", "loop");

        FOREACH_ITEM(subpath, CASES(subpaths))
                expect_int(*subpath, reach(*subpath), -EXDEV);
        expect_mode("volume-2/new", 0);
}

static void test_what_is_missing_gets_the_mode_of_the_volume(void **state) {
        make_directory("volume", 02777);
        assert_true(reach("a/b") > 0);
        expect_mode("volume/a", S_IFDIR | 02777);
        expect_mode("volume/a/b", S_IFDIR | 02777);
}

static void *keep_swapping(void *userdata) {
        const atomic_bool *stop = userdata;

        while (!*stop)
                (void) renameat2(AT_FDCWD, "volume/d", AT_FDCWD, "volume/link", RENAME_EXCHANGE);
        return NULL;
}

static void test_a_directory_that_becomes_a_link_meanwhile(void **state) {
        atomic_bool stop = false;
        bool escaped = false;
        pthread_t thread;
        int64_t outside;

        make_directory("volume/d/x", 0755);
        make_directory("outside/x", 0755);
        make_link("volume/link", "../outside");
        outside = (int64_t) status_of("outside/x").st_ino;

        assert_int_equal(pthread_create(&thread, NULL, keep_swapping, &stop), 0);
        for (int i = 0; i < 2000; i++) {
                escaped = escaped || reach("d/x") == outside;
                (void) reach("d/new");
        }
        stop = true;
        assert_int_equal(pthread_join(thread, NULL), 0);

        assert_false(escaped);
        expect_mode("outside/new", 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_expressions),
                IN_SCRATCH_DIRECTORY(test_links_that_stay_inside_are_followed),
                IN_SCRATCH_DIRECTORY(test_links_that_lead_outside_are_refused),
                IN_SCRATCH_DIRECTORY(test_what_is_missing_gets_the_mode_of_the_volume),
                IN_SCRATCH_DIRECTORY(test_a_directory_that_becomes_a_link_meanwhile),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
