/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/work.h"
#include "helpers.h"
#include "node/disk-usage.h"

#define FILE_BYTES (64 * KIB)

static DiskUsage measure(const char *path) {
        return disk_usage_measure(path, USEC_INFINITY);
}

static int64_t allocated(const char *path) {
        struct stat st = {};

        assert_int_equal(lstat(path, &st), 0);
        return st.st_blocks * 512;
}

static void make_file(const char *path, size_t bytes) {
        _cleanup_free_ char *text = text_repeat("", "x", bytes, "");
        _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        assert_int_equal(write(fd, text, bytes), bytes);
}

static void test_blocks_count_and_not_lengths(void **state) {
        make_file(".hidden", FILE_BYTES);
        make_file("sparse", 0);
        assert_int_equal(truncate("sparse", GIB), 0);

        assert_int_equal(measure(".").bytes, allocated(".") + allocated(".hidden") + allocated("sparse"));
        assert_int_equal(measure(".").inodes, 3);
        assert_int_equal(measure("missing").inodes, 0);
}

static void test_a_file_with_several_names_counts_once(void **state) {
        assert_int_equal(mkdir("d", 0700), 0);
        for (int i = 0; i < 200; i++) {
                make_file(AT("%i", i), 1);
                assert_int_equal(link(AT("%i", i), AT("d/%i", i)), 0);
        }

        assert_int_equal(measure(".").inodes, 202);
        assert_int_equal(measure("d").bytes, allocated("d") + 200 * allocated("0"));
}

static void test_symbolic_links_are_not_followed(void **state) {
        assert_int_equal(mkdir("outside", 0700) ?: mkdir("inside", 0700), 0);
        make_file("outside/f", FILE_BYTES);
        assert_int_equal(symlink("../outside", "inside/link") ?: symlink(".", "inside/loop"), 0);

        assert_int_equal(measure("inside").inodes, 3);
        assert_int_equal(measure("inside/link").inodes, 1);
}

/* Making a mount needs privileges, so this borrows one. */
static void test_mounts_are_not_entered(void **state) {
        _cleanup_free_ char *name = text_printf("/dev/shm/keelet-disk-use-%i", getpid());
        int64_t before = measure("/dev").bytes, after;
        struct stat outer, inner;

        if (stat("/dev", &outer) < 0 || lstat("/dev/shm", &inner) < 0 || outer.st_dev == inner.st_dev ||
            access("/dev/shm", W_OK) < 0)
                skip();
        make_file(name, FILE_BYTES);
        after = measure("/dev").bytes;
        assert_int_equal(unlink(name), 0);
        assert_int_equal(after, before);
}

static void test_a_tree_deeper_than_paths_and_descriptors_allow(void **state) {
        const int depth = 2500;
        struct rlimit limit;
        DiskUsage use;

        for (int i = 0; i < depth; i++) {
                make_file("before", 0);
                assert_int_equal(mkdir("down", 0700) ?: mkdir("aside", 0700), 0);
                make_file("after", 0);
                assert_int_equal(chdir("down"), 0);
        }

        assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, limit.rlim_max }), 0);
        use = measure(*state);
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
        assert_int_equal(use.inodes, 1 + 4 * depth);
}

static int measure_once_cancelled(void *userdata, Error *error) {
        while (!work_is_cancelled())
                (void) sched_yield();
        *(DiskUsage *) userdata = measure(".");
        return 0;
}

static void test_a_walk_can_be_cut_short(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        DiskUsage use = {};
        Work *work = NULL;

        make_file("f", 1);
        assert_int_equal(disk_usage_measure(".", 0).inodes, 1);

        assert_true(sd_event_new(&event) >= 0);
        assert_int_equal(work_start(event, measure_once_cancelled, NULL, &use, &work), 0);
        work_free(work);
        assert_int_equal(use.inodes, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_blocks_count_and_not_lengths),
                IN_SCRATCH_DIRECTORY(test_a_file_with_several_names_counts_once),
                IN_SCRATCH_DIRECTORY(test_symbolic_links_are_not_followed),
                IN_SCRATCH_DIRECTORY(test_mounts_are_not_entered),
                IN_SCRATCH_DIRECTORY(test_a_tree_deeper_than_paths_and_descriptors_allow),
                IN_SCRATCH_DIRECTORY(test_a_walk_can_be_cut_short),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
