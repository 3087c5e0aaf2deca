/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each test runs in a temporary directory of its own, which holds the volume "v". */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/file.h"
#include "helpers.h"
#include "volume/payload-writer.h"

#define TEXT_FILE(path, text, mode) \
        { path, text, sizeof(text) - 1, mode, -1 }
#define PAYLOAD(...) \
        (&(Payload){ (PayloadFile[]){ __VA_ARGS__ }, ELEMENTSOF(((PayloadFile[]){ __VA_ARGS__ })) })
#define USUAL                                                                                         \
        PAYLOAD(TEXT_FILE("d/e/f", "2", 0400), TEXT_FILE("a", "1", 0644), TEXT_FILE("d.x", "", 0777), \
                TEXT_FILE("d/g", "3", 0644))

static int enter_directory(void **state) {
        char *path = text_printf("%s/keelet-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");

        *state = path;
        (void) umask(077);
        return path && mkdtemp(path) && chdir(path) == 0 ? mkdir("v", 0700) : -1;
}

static int leave_directory(void **state) {
        _cleanup_free_ char *path = *state;

        return chdir("/") < 0 ? -1 : directory_remove(path);
}

static int compare_files(const void *a, const void *b) {
        return payload_path_compare(((const PayloadFile *) a)->path, ((const PayloadFile *) b)->path);
}

static int write_volume(const Payload *payload) {
        Error error;

        if (payload->count > 1)
                qsort(payload->items, payload->count, sizeof(PayloadFile), compare_files);

        return payload_write("v", payload, (OptionalInt){}, &error);
}

static void create(const char *path, const char *text, mode_t mode) {
        assert_int_equal(file_replace(path, text), 0);
        assert_int_equal(chmod(path, mode), 0);
}

static void expect_content(const char *path, const char *expected) {
        _cleanup_free_ char *text = NULL;

        expect_int(path, file_read(path, 100, &text, NULL), 0);
        expect_text(path, text, expected);
}

static struct stat stat_of(const char *path) {
        struct stat st;

        expect_int(path, stat(path, &st), 0);
        return st;
}

/* Empty if there is no such link. */
static FieldPath target_of(const char *path) {
        FieldPath target = {};

        return readlink(path, target.text, sizeof(target.text) - 1) < 0 ? (FieldPath){} : target;
}

/* The sorted entries of the volume, with "VERSION" for the one that ..data names. */
static void expect_entries(const char *label, const char *expected) {
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_free_ struct dirent **entries = NULL;
        int count = scandir("v", &entries, NULL, alphasort);
        const char *text = "";

        for (int i = 0; i < count; i++) {
                _cleanup_free_ struct dirent *entry = entries[i];

                if (!TEXT_IN(entry->d_name, ".", ".."))
                        text = arena_printf(&arena, "%s%s ", text,
                                            streq(entry->d_name, target_of("v/..data").text)
                                                    ? "VERSION"
                                                    : entry->d_name);
        }
        expect_text(label, text, expected);
}

static void expect_usual(const char *label) {
        expect_entries(label, "VERSION ..data a d d.x ");
        expect_text(label, target_of("v/d").text, "..data/d");
        expect_content("v/a", "1");
        expect_content("v/d/e/f", "2");
        expect_content("v/d/g", "3");
        expect_content("v/d.x", "");
        expect_int(label, stat_of("v/a").st_mode, S_IFREG | 0644);
        expect_int(label, stat_of("v/d.x").st_mode, S_IFREG | 0777);
        expect_int(label, stat_of("v/d/e/f").st_mode, S_IFREG | 0400);
        expect_int(label, stat_of("v/d/e").st_mode, S_IFDIR | 0755);
        expect_int(label, stat_of("v/..data").st_mode, S_IFDIR | 0755);
        expect_int(label, write_volume(USUAL), 0);
}

static void test_updates(void **state) {
        const struct {
                const char *label;
                const Payload *payload;
                const char *entries;
        } steps[] = {
                { "empty", &(Payload){}, "" },
                { "added", PAYLOAD(TEXT_FILE("a", "x\0y", 0644), TEXT_FILE(".b", "", 0644)), ".b a " },
                { "removed", PAYLOAD(TEXT_FILE("a", "x\0y", 0644)), "a " },
                { "content", PAYLOAD(TEXT_FILE("a", "x\0z", 0644)), "a " },
                { "shorter", PAYLOAD(TEXT_FILE("a", "x", 0644)), "a " },
                { "mode", PAYLOAD(TEXT_FILE("a", "x", 0600)), "a " },
                { "to directory", PAYLOAD(TEXT_FILE("a/b/c", "", 0600), TEXT_FILE("a/b/d", "", 0600)),
                  "a " },
                { "nested removed", PAYLOAD(TEXT_FILE("a/b/c", "", 0600)), "a " },
                { "to file", PAYLOAD(TEXT_FILE("a", "", 0600)), "a " },
                { "emptied", &(Payload){}, "" },
        };

        FOREACH_ITEM(step, CASES(steps)) {
                FieldPath before = target_of("v/..data"), after;

                expect_int(step->label, write_volume(step->payload), 1);
                after = target_of("v/..data");
                assert_string_not_equal(before.text, after.text);
                expect_entries(step->label, AT("VERSION ..data %s", step->entries));

                expect_int(step->label, write_volume(step->payload), 0);
                expect_text(step->label, target_of("v/..data").text, after.text);
        }
}

static void test_mends(void **state) {
        static const struct {
                const char *label, *removed, *directory, *file, *link, *target;
                bool keeps_version;
        } cases[] = {
                { "unfinished version", .directory = "v/..2020/d", .file = "v/..2020/a",
                  .keeps_version = true },
                { "before the swap", .directory = "v/..2020", .link = "v/..data_tmp", .target = "..2020",
                  .keeps_version = true },
                { "missing name", "v/d", .keeps_version = true },
                { "stale name", .link = "v/old", .target = "..data/old", .keeps_version = true },
                { "wrong name", "v/a", .link = "v/a", .target = "../outside/a", .keeps_version = true },
                { "no ..data", "v/..data" },
                { "lost version", "v/..data", .link = "v/..data", .target = "..2020" },
                { "lost data", .file = "v/..data/a" },
                { "extra directory", .directory = "v/..data/d/e/more" },
                { "..data is a directory", "v/..data", .directory = "v/..data/d" },
                { "..data leads out", "v/..data", .link = "v/..data", .target = "../outside" },
                { "..data leads up", "v/..data", .link = "v/..data", .target = ".." },
                { "version leads out", .link = "v/..2020", .target = "../outside", .keeps_version = true },
                { "file leads out", "v/..data/a", .link = "v/..data/a", .target = "../../outside/a" },
                { "directory leads out", "v/..data/d/e", .link = "v/..data/d/e",
                  .target = "../../../outside" },
        };

        /* These match the payload, so only following a link would take them for the volume's. */
        assert_int_equal(directory_make("outside", 0755), 0);
        create("outside/a", "1", 0644);
        create("outside/f", "2", 0400);
        assert_int_equal(write_volume(USUAL), 1);
        expect_usual("new");

        FOREACH_ITEM(c, CASES(cases)) {
                FieldPath before = target_of("v/..data");

                assert_true(!c->removed || directory_remove(c->removed) == 0);
                assert_true(!c->directory || directory_make(c->directory, 0755) == 0);
                assert_true(!c->link || symlink(c->target, c->link) == 0);
                if (c->file)
                        create(c->file, "", 0644);

                expect_int(c->label, write_volume(USUAL), 1);
                expect_int(c->label, streq(target_of("v/..data").text, before.text), c->keeps_version);
                expect_usual(c->label);
                expect_content("outside/a", "1");
                expect_content("outside/f", "2");
        }
}

static void test_takes_over_from_the_kubelet(void **state) {
        assert_int_equal(directory_make("v/..2024_05_06_07_08_09.1234567890", 0755), 0);
        assert_int_equal(symlink("..2024_05_06_07_08_09.1234567890", "v/..data"), 0);
        assert_int_equal(symlink("..data/a", "v/a"), 0);
        assert_int_equal(directory_make("v/mount-point", 0755), 0);
        create("v/..data/a", "1", 0644);

        assert_int_equal(write_volume(PAYLOAD(TEXT_FILE("a", "1", 0644))), 0);
        assert_int_equal(write_volume(PAYLOAD(TEXT_FILE("b", "2", 0644))), 1);
        expect_entries("updated", "VERSION ..data b mount-point ");
}

static void test_owners(void **state) {
        const bool root = geteuid() == 0;
        const OptionalInt group = { true, root ? 2000 : getegid() };
        const Payload *payload = PAYLOAD({ "d/token", "t", 1, 0640, root ? 1000 : geteuid() });
        Error error;

        assert_int_equal(write_volume(payload), 1);
        assert_int_equal(payload_write("v", payload, group, &error), 1);
        assert_int_equal(payload_write("v", payload, group, &error), 0);

        assert_int_equal(stat_of("v").st_mode, S_IFDIR | 02750);
        assert_int_equal(stat_of("v/..data").st_mode, S_IFDIR | 02755);
        assert_int_equal(stat_of("v/d").st_mode, S_IFDIR | 02755);
        assert_int_equal(stat_of("v/d/token").st_mode, S_IFREG | 0640);
        assert_int_equal(stat_of("v/d/token").st_uid, payload->items[0].owner);
        assert_int_equal(stat_of("v").st_gid, group.value);
        assert_int_equal(stat_of("v/d").st_gid, group.value);
        assert_int_equal(stat_of("v/d/token").st_gid, group.value);
}

static void test_failure_keeps_the_old_version(void **state) {
        static const char *const bad_paths[] = { "", "/a", "../a", "a/../../b", "..data", "a//b", "a/" };
        _cleanup_free_ char *long_name = text_repeat("z", "z", NAME_MAX, "");
        Error error;

        assert_int_equal(write_volume(USUAL), 1);
        FOREACH_ITEM(path, CASES(bad_paths))
                expect_int(*path, write_volume(PAYLOAD(TEXT_FILE(*path, "", 0644))), -EINVAL);
        assert_int_equal(write_volume(PAYLOAD(TEXT_FILE("b", "", 0644), TEXT_FILE(long_name, "", 0644))),
                         -ENAMETOOLONG);
        expect_usual("after failures");

        assert_int_equal(symlink("v", "link"), 0);
        assert_int_equal(payload_write("link", USUAL, (OptionalInt){}, &error), -ENOTDIR);
        assert_int_equal(payload_write("missing", USUAL, (OptionalInt){}, &error), -ENOENT);
}

typedef struct Reader {
        atomic_bool stop;
        atomic_uint rounds;
        unsigned missing, mixed;
} Reader;

/* Every file holds the number of its version. -1 if it is missing, and 0 if it is empty. */
static int64_t read_version(const char *path) {
        int64_t version;
        int r = file_read_int64(path, &version);

        return r >= 0 ? version : r == -EINVAL ? 0 : -1;
}

/* Versions only rise, so a file that is older than the one read before it shows a mix. */
static void *read_until_stopped(void *userdata) {
        static const char *const paths[] = { "v/a", "v/d/b", "v/z" };
        Reader *reader = userdata;
        int64_t newest = 1;

        for (; !reader->stop; reader->rounds++)
                FOREACH_ITEM(path, CASES(paths)) {
                        usec_t start = clock_monotonic();
                        int64_t version = read_version(*path);

                        /* On a busy machine one call can stall for longer than any grace. */
                        reader->missing += version < 0 && clock_monotonic() - start < PAYLOAD_GRACE_USEC;
                        reader->mixed += version >= 0 && version < newest;
                        newest = MAX(newest, version);
                }
        return NULL;
}

static int write_version(int version) {
        FieldPath number = field_path("%i", version);
        size_t size = strlen(number.text);

        return write_volume(PAYLOAD({ "a", number.text, size, 0644, -1 },
                                    { "d/b", number.text, size, 0644, -1 },
                                    { "z", number.text, size, 0644, -1 }));
}

static void test_reader_sees_whole_versions(void **state) {
        Reader reader = {};
        pthread_t thread;
        int r = 1;

        assert_int_equal(write_version(1), 1);
        assert_int_equal(pthread_create(&thread, NULL, read_until_stopped, &reader), 0);
        for (int version = 2; r == 1 && (version < 40 || reader.rounds < 300); version++)
                r = write_version(version);
        reader.stop = true;
        assert_int_equal(pthread_join(thread, NULL), 0);

        assert_int_equal(r, 1);
        assert_int_equal(reader.mixed, 0);
        assert_int_equal(reader.missing, 0);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, enter_directory, leave_directory)

int main(void) {
        const struct CMUnitTest tests[] = {
                TEST(test_updates),
                TEST(test_mends),
                TEST(test_takes_over_from_the_kubelet),
                TEST(test_owners),
                TEST(test_failure_keeps_the_old_version),
                TEST(test_reader_sees_whole_versions),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
