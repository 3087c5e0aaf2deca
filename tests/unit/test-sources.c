/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each test runs in an empty temporary directory of its own. A pod is told by its image. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "helpers.h"
#include "standalone/sources.h"

#define POD_WITH(metadata, image)                               \
        "---\n{apiVersion: v1, kind: Pod, metadata: {" metadata \
        "}, spec: {containers: [{name: c, image: " image "}]}}\n"
#define POD(name, image) POD_WITH("name: " name, image)
#define BROKEN "kind: [Pod\n"
#define DUPLICATE "same name or UID"

/* One change to the directory, and what a scan then finds. */
typedef struct Edit {
        const char *file, *text; /* no text removes the file */
        const char *images;      /* of the wanted pods, one letter each, sorted */
        const char *error;       /* words of an error about this file; NULL if it has none */
} Edit;

static int scan(Sources *sources, const char *path) {
        return sources_scan(sources, &(SourceSettings){ .manifest_path = path, .node_name = "node" }, 1);
}

static void expect_wanted(const char *label, const Sources *sources, const char *images) {
        char found[16] = "", *end = found;

        for (int letter = 'a'; letter <= 'z'; letter++)
                FOREACH_ITEM(spec, sources->wanted)
                        if ((*spec)->containers.items->image[0] == letter)
                                *end++ = (char) letter;
        expect_text(label, found, images);
}

static const FileReport *report_of(const Sources *sources, const char *file) {
        FOREACH_ITEM(report, sources->manifests.reports)
                if (streq(startswith(report->path, "./"), file))
                        return report;
        fail_msg("no report of %s", file);
        abort();
}

static void apply(Sources *sources, const Edit *edit) {
        FieldPath label = field_path("%s: %s", edit->file, edit->text ?: "removed");
        _cleanup_free_ char *errors = NULL;

        assert_int_equal(edit->text ? file_replace(edit->file, edit->text) : unlink(edit->file), 0);
        /* The second scan finds nothing changed, and must say the same. */
        for (int scans = 0; scans < 2; scans++) {
                assert_int_equal(scan(sources, "."), 0);
                expect_wanted(label.text, sources, edit->images);
        }

        FOREACH_ITEM(report, sources->manifests.reports)
                if (streq(startswith(report->path, "./"), edit->file))
                        errors = problems_join(&report->problems, SEVERITY_ERROR);
        if (!errors || !edit->error || !strstr(errors, edit->error))
                expect_text(label.text, errors, edit->error);
}

static void test_add_edit_remove(void **state) {
        static const Edit edits[] = {
                { "1.yaml", POD("p", "a"), "a" },
                { "2", POD("q", "b") POD("r", "c"), "abc" },
                { "1.yaml", POD("p", "d"), "bcd" },
                { "2", POD("r", "c"), "cd" },
                { "1.yaml", NULL, "c" },
                { "2", NULL, "" },
        };
        _cleanup_(sources_done) Sources sources = {};

        FOREACH_ITEM(edit, CASES(edits))
                apply(&sources, edit);
}

static void test_identity(void **state) {
        static const struct {
                Edit edit;
                bool is_same_pod;
        } cases[] = {
                { { "1", "# A comment.\n" POD_WITH("name:   'p'", "a"), "a" }, true },
                { { "1", POD("p", "b"), "b" }, false },
                { { "1", POD("p", "a"), "a" }, true },
        };
        _cleanup_(sources_done) Sources sources = {};
        _cleanup_(pod_spec_unrefp) PodSpec *first = NULL;

        apply(&sources, &(Edit){ "1", POD("p", "a"), "a" });
        first = pod_spec_ref(sources.wanted.items[0]);
        assert_string_equal(first->metadata.name, "p-node");
        assert_string_equal(first->origin.file, "./1");

        FOREACH_ITEM(c, CASES(cases)) {
                apply(&sources, &c->edit);
                expect_int(c->edit.text, streq(sources.wanted.items[0]->metadata.uid, first->metadata.uid),
                           c->is_same_pod);
        }
}

static void test_the_last_good_version_stays(void **state) {
        static const Edit edits[] = {
                { "1", BROKEN, "", "" },
                { "1", POD("p", "a"), "a" },
                { "1", BROKEN, "a", "" },
                { "1", "", "a", "holds no Pod" },
                { "1", "# nothing\n", "a", "holds no Pod" },
                { "1", POD("p", "b") POD("Not_A_Name", "c"), "a", "metadata.name" },
                { "1", POD("p", "b"), "b" },
                { "1", NULL, "" },
                { "1", BROKEN, "", "" },
        };
        _cleanup_(sources_done) Sources sources = {};

        FOREACH_ITEM(edit, CASES(edits))
                apply(&sources, edit);
}

static void test_what_cannot_be_read_stops_nothing(void **state) {
        _cleanup_(sources_done) Sources sources = {};

        apply(&sources, &(Edit){ "1", POD("p", "a"), "a" });
        assert_true(unlink("1") == 0 && symlink("1", "1") == 0);

        assert_int_equal(scan(&sources, "."), 0);
        expect_wanted("a file", &sources, "a");
        expect_problem(&report_of(&sources, "1")->problems, SEVERITY_ERROR, "", 0, "cannot be read");
        expect_problem(&report_of(&sources, "1")->problems, SEVERITY_WARNING, "", 0, "last good version");

        assert_int_equal(scan(&sources, "./1"), -ELOOP);
        expect_wanted("a directory", &sources, "a");
}

static void test_kinds_of_path(void **state) {
        static const struct {
                const char *path, *images;
        } cases[] = { { "./2", "b" }, { "missing", "" }, { "./", "ab" }, { NULL, "" } };

        assert_true(file_replace("1", POD("p", "a")) == 0 && file_replace("2", POD("q", "b")) == 0);
        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(sources_done) Sources sources = {};

                assert_int_equal(scan(&sources, c->path), 0);
                expect_wanted(c->path ?: "none", &sources, c->images);
        }
}

/* Before the restart, the file "2" ran pod p with image a. */
static void test_remembered_pods(void **state) {
        static const Edit edits[] = {
                { "2", POD("p", "a"), "a" },
                { "2", POD("p", "b"), "b" },
                { "2", BROKEN, "a", "" },
                { "2", NULL, "a" }, /* nothing tells that the empty directory is the one that held it */
                { "1", POD("p", "b"), "a", DUPLICATE },
        };

        FOREACH_ITEM(edit, CASES(edits)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_text(POD("p", "a"));
                _cleanup_(sources_done) Sources sources = {};

                assert_int_equal(file_replace("2", POD("p", "a")), 0);
                assert_int_equal(pod_spec_make_static(spec, "./2", "node"), 0);
                assert_int_equal(sources_remember(&sources, spec, /* is_gone= */ false), 0);
                apply(&sources, edit);
        }
}

static void test_skipped_files_are_listed_and_not_run(void **state) {
        static const char *const names[] = { "1.yaml.bak", "1.yaml~", "#1.yaml#", "1.yaml.dpkg-old" };
        _cleanup_(sources_done) Sources sources = {};

        assert_int_equal(mkdir("below", 0700), 0);
        apply(&sources, &(Edit){ "below/1.yaml", POD("p", "a"), "" });
        apply(&sources, &(Edit){ ".hidden", POD("p", "a"), "" });
        assert_string_equal(report_of(&sources, "below")->skipped, "a directory");

        FOREACH_ITEM(name, CASES(names)) {
                apply(&sources, &(Edit){ *name, POD("p", "a"), "" });
                assert_non_null(report_of(&sources, *name)->skipped);
        }
}

static void test_a_duplicate_never_displaces_the_running_pod(void **state) {
        static const Edit edits[] = {
                { "2", POD("p", "a"), "a" },
                { "1", POD("p", "b"), "a", DUPLICATE },
                { "3", POD("p", "c"), "a", DUPLICATE },
                { "3", POD_WITH("name: p, namespace: other", "c") POD("p", "c"), "ac", DUPLICATE },
                { "2", POD("p", "d") POD("p", "a"), "ac", DUPLICATE },
                { "3", POD_WITH("name: p, namespace: other", "c"), "ac" },
                { "2", NULL, "bc" },
                /* The same by UID, from a file that has a running pod of its own. */
                { "3", POD_WITH("name: q, uid: u", "e"), "be" },
                { "1", POD_WITH("name: p, uid: u", "f"), "e", DUPLICATE },
        };
        _cleanup_(sources_done) Sources sources = {};

        FOREACH_ITEM(edit, CASES(edits))
                apply(&sources, edit);
}

static void test_the_name_stays_with_its_file_through_an_edit(void **state) {
        _cleanup_(sources_done) Sources sources = {};

        apply(&sources, &(Edit){ "2", POD("p", "a"), "a" });
        assert_int_equal(file_replace("2", POD("p", "c")), 0);
        apply(&sources, &(Edit){ "1", POD("p", "b"), "c", "./2" });
}

#define LOW(value) PRIORITY_CLASS("low", "value: " #value)

static const SourceSettings whole_node = {
        .manifest_path = "pods",
        .policy_path = "policy",
        .node_name = "node",
        .store = { "kept", "volatile" },
        .linger = 10,
};

static void write_and_scan(Sources *sources, const char *path, const char *text, usec_t now) {
        assert_true(directory_make("pods", 0700) == 0 && directory_make("policy", 0700) == 0);
        assert_int_equal(text ? file_replace(path, text) : unlink(path), 0);
        assert_int_equal(sources_scan(sources, &whole_node, now), 0);
}

static int64_t low_value(const Sources *sources) {
        const PolicyObject *class = local_policy_priority_class(&sources->policy, "low");

        return class ? class->priority_class.value : -1;
}

static size_t count_files(const char *path) {
        _cleanup_(names_done) Names names = {};

        assert_int_equal(directory_list(path, &names), 0);
        return names.count;
}

static void test_the_last_good_version_outlives_the_agent(void **state) {
        _cleanup_(sources_done) Sources before = {}, after = {};

        write_and_scan(&before, "pods/1", POD("p", "a"), 1);
        write_and_scan(&before, "policy/1", LOW(5), 1);
        write_and_scan(&before, "policy/2", POLICY("v1", "Secret", "s", "stringData: {k: v}"), 1);
        expect_int("on the disk, with the lists of holders and of files", count_files("kept"), 5);
        expect_int("with a Secret", count_files("volatile"), 1);

        assert_true(file_replace("pods/1", BROKEN) == 0 && file_replace("policy/1", "") == 0);
        write_and_scan(&after, "policy/2", NULL, 1);
        expect_wanted("restarted", &after, "a");
        assert_int_equal(low_value(&after), 5);
        assert_int_equal(sources_scan(&after, &whole_node, after.next_scan), 0);
        expect_int("pruned", count_files("volatile"), 0);
}

static void test_a_file_that_is_replaced_is_not_missed(void **state) {
        _cleanup_(sources_done) Sources sources = {};

        write_and_scan(&sources, "pods/1", POD("p", "a"), 100);
        write_and_scan(&sources, "pods/1", NULL, 100);
        expect_wanted("just gone", &sources, "a");
        assert_int_equal(sources.next_scan, 110);
        assert_int_equal(sources_scan(&sources, &whole_node, 110), 0);
        expect_wanted("gone", &sources, "");
        assert_int_equal(sources.next_scan, USEC_INFINITY);
}

/* Long enough for any file that counts as removed to go. */
static void scan_and_wait(Sources *sources, const SourceSettings *settings) {
        static usec_t now;

        for (int scans = 0; scans < 2; scans++)
                assert_int_equal(sources_scan(sources, settings, now += 1000), 0);
}

static void expect_absence(const Sources *sources, const char *words) {
        expect_wanted(words, sources, "a");
        assert_int_equal(low_value(sources), 5);
        assert_false(sources->is_complete);
        assert_int_equal(sources->manifests.absences.count, 1);
        expect_problem(&sources->manifests.absences.items->problems, SEVERITY_ERROR, "", 0, words);
}

static void test_a_directory_that_is_away_orders_nothing(void **state) {
        SourceSettings elsewhere = whole_node;
        _cleanup_(sources_done) Sources sources = {}, restarted = {};

        write_and_scan(&sources, "pods/1", POD("p", "a"), 1);
        write_and_scan(&sources, "policy/1", LOW(5), 1);
        assert_true(rename("pods", "pods.x") == 0 && rename("policy", "policy.x") == 0);
        scan_and_wait(&sources, &whole_node);
        expect_absence(&sources, "directory is missing");
        scan_and_wait(&restarted, &whole_node);
        expect_absence(&restarted, "directory is missing");

        assert_true(mkdir("pods", 0700) == 0 && mkdir("policy", 0700) == 0 &&
                    file_replace("pods/README", "") == 0);
        scan_and_wait(&restarted, &whole_node);
        expect_absence(&restarted, "an empty directory has taken");

        elsewhere.manifest_path = elsewhere.policy_path = NULL;
        scan_and_wait(&restarted, &elsewhere);
        expect_absence(&restarted, "no longer names its directory");

        /* Back, and with a file removed meanwhile. */
        assert_true(directory_remove("pods") == 0 && unlink("pods.x/1") == 0 &&
                    rename("pods.x", "pods") == 0);
        scan_and_wait(&restarted, &whole_node);
        expect_wanted("removed", &restarted, "");
        assert_true(restarted.is_complete);

        assert_false(sources_forget(&restarted, "pods/1"));
        assert_true(sources_forget(&restarted, "policy/1"));
        scan_and_wait(&restarted, &whole_node);
        assert_int_equal(low_value(&restarted), -1);
}

static void test_a_path_that_names_one_file(void **state) {
        SourceSettings one_file = whole_node;
        _cleanup_(sources_done) Sources sources = {};

        one_file.manifest_path = "pods/1";
        assert_true(mkdir("pods", 0700) == 0 && file_replace("pods/1", POD("p", "a")) == 0);
        scan_and_wait(&sources, &one_file);

        assert_int_equal(rename("pods", "pods.x"), 0);
        scan_and_wait(&sources, &one_file);
        expect_wanted("its directory is away", &sources, "a");

        assert_true(rename("pods.x", "pods") == 0 && unlink("pods/1") == 0 &&
                    symlink("/unmounted/1", "pods/1") == 0);
        scan_and_wait(&sources, &one_file);
        expect_wanted("a link that leads nowhere", &sources, "a");

        assert_int_equal(unlink("pods/1"), 0);
        scan_and_wait(&sources, &one_file);
        expect_wanted("removed", &sources, "");
}

static void test_another_directory_with_files_is_followed(void **state) {
        SourceSettings elsewhere = whole_node;
        _cleanup_(sources_done) Sources sources = {};

        write_and_scan(&sources, "pods/1", POD("p", "a"), 1);
        assert_int_equal(rename("pods", "pods.x"), 0);
        write_and_scan(&sources, "pods/2", POD("q", "b") POD("r", "c"), 1);
        scan_and_wait(&sources, &whole_node);
        expect_wanted("swapped", &sources, "bc");

        /* A pod that has moved to the new path goes with its new file. The other stays. */
        elsewhere.manifest_path = "pods.x";
        assert_int_equal(file_replace("pods.x/1", POD("q", "d")), 0);
        scan_and_wait(&sources, &elsewhere);
        expect_wanted("configured anew", &sources, "cd");
        assert_int_equal(unlink("pods.x/1"), 0);
        scan_and_wait(&sources, &elsewhere);
        expect_wanted("removed there", &sources, "c");
}

static void test_a_broken_file_that_is_renamed_stays_in_force(void **state) {
        _cleanup_(sources_done) Sources sources = {};

        write_and_scan(&sources, "policy/1", LOW(5), 1);
        write_and_scan(&sources, "pods/1", POD("p", "a"), 1);
        write_and_scan(&sources, "pods/1", BROKEN, 1);
        assert_int_equal(rename("pods/1", "pods/2"), 0);
        scan_and_wait(&sources, &whole_node);
        expect_absence(&sources, "may have been renamed");

        assert_int_equal(file_replace("pods/2", POD("q", "b")), 0);
        scan_and_wait(&sources, &whole_node);
        expect_wanted("repaired", &sources, "b");
}

static void test_many_changes_are_read_in_batches_and_take_effect_together(void **state) {
        SourceSettings in_batches = whole_node;
        _cleanup_(sources_done) Sources sources = {};

        write_and_scan(&sources, "pods/old", POD("p", "a"), 1);
        assert_true(rename("pods/old", "pods/z") == 0 && file_replace("pods/1", POD("q", "b")) == 0 &&
                    file_replace("pods/2", POD("r", "c")) == 0 && file_replace("policy/1", LOW(5)) == 0);

        in_batches.reads_max = 1;
        for (size_t unread = 3; unread > 0; unread--) {
                assert_int_equal(sources_scan(&sources, &in_batches, 1000 - 100 * (usec_t) unread), 0);
                assert_true(sources.n_unread == unread && sources.next_scan <= 1000 &&
                            low_value(&sources) == -1);
                expect_wanted("meanwhile", &sources, "a");
        }
        assert_int_equal(sources_scan(&sources, &in_batches, 1000), 0);
        assert_true(sources.n_unread == 0 && low_value(&sources) == 5);
        expect_wanted("at last", &sources, "abc");
}

static void test_a_file_that_is_written_in_pieces_is_waited_for(void **state) {
        SourceSettings patient = whole_node;
        _cleanup_(sources_done) Sources sources = {};

        patient.append_wait = 50;
        write_and_scan(&sources, "pods/1", POD("p", "a") POD("q", "b"), 1);
        assert_int_equal(file_replace("pods/1", POD("p", "a")), 0);
        for (usec_t now = 100; now <= 150; now += 25) {
                assert_int_equal(sources_scan(&sources, &patient, now), 0);
                expect_wanted("the first piece", &sources, now < 150 ? "ab" : "a");
                assert_int_equal(sources.next_scan, now < 150 ? 150 : USEC_INFINITY);
        }
}

static void test_each_piece_of_an_edited_file_starts_the_wait_anew(void **state) {
        static const struct {
                usec_t now;
                const char *text, *images;
        } steps[] = {
                { 100, POD("p", "d") POD("q", "b"), "abc" },
                { 140, POD("p", "d") POD("s", "e") POD("q", "b"), "abc" },
                { 180, NULL, "abc" },
                { 190, NULL, "bde" },
                { 500, POD("p", "d"), "bde" },
        };
        SourceSettings patient = whole_node;
        _cleanup_(sources_done) Sources sources = {};

        patient.append_wait = 50;
        write_and_scan(&sources, "pods/1", POD("p", "a") POD("q", "b") POD("r", "c"), 1);
        FOREACH_ITEM(step, CASES(steps)) {
                assert_true(!step->text || file_replace("pods/1", step->text) == 0);
                assert_int_equal(sources_scan(&sources, &patient, step->now), 0);
                expect_wanted(AT("at %jd", (intmax_t) step->now), &sources, step->images);
        }
}

static void write_utf16le(const char *path, const char *ascii) {
        char bytes[1024] = "\xff\xfe";

        for (size_t i = 0; ascii[i]; i++)
                bytes[2 + 2 * i] = ascii[i];
        (void) unlink(path);
        assert_int_equal(file_create(path, bytes, 2 + 2 * strlen(ascii), 0600, /* durable= */ false), 0);
}

/* Its last byte is a NUL, and yet it does not break off within a line. */
static void test_a_file_in_utf16_may_lose_its_last_lines(void **state) {
        _cleanup_(sources_done) Sources sources = {};

        write_and_scan(&sources, "pods/1", POD("p", "c"), 1);
        write_utf16le("pods/1", POD("p", "a") POD("q", "b"));
        assert_int_equal(sources_scan(&sources, &whole_node, 2), 0);
        expect_wanted("the whole file", &sources, "ab");
        write_utf16le("pods/1", POD("p", "a"));
        assert_int_equal(sources_scan(&sources, &whole_node, 3), 0);
        expect_wanted("its first lines", &sources, "a");
}

static void test_unreadable_files_hold_up_no_batch(void **state) {
        SourceSettings in_batches = whole_node;
        _cleanup_(sources_done) Sources sources = {};

        in_batches.reads_max = 2;
        write_and_scan(&sources, "pods/4", POD("p", "a"), 1);
        for (int i = 1; i <= 3; i++)
                assert_int_equal(symlink("missing", AT("pods/%i", i)), 0);
        assert_int_equal(file_replace("pods/4", POD("p", "b")), 0);
        assert_int_equal(sources_scan(&sources, &in_batches, 2), 0);
        expect_wanted("the edit", &sources, "b");
}

static void test_a_pod_that_was_stopping_is_not_brought_back(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_text(POD("p", "a"));
        _cleanup_(sources_done) Sources sources = {}, restarted = {};

        write_and_scan(&sources, "pods/1", POD("p", "a"), 1);
        assert_int_equal(unlink("pods/1"), 0);
        assert_int_equal(pod_spec_make_static(spec, "pods/1", "node"), 0);
        assert_int_equal(sources_remember(&restarted, spec, /* is_gone= */ false), 0);
        for (usec_t now = 2; now < 2000; now += 1000)
                assert_int_equal(sources_scan(&sources, &whole_node, now), 0);
        for (usec_t now = 2; now < 2000; now += 1000)
                assert_int_equal(sources_scan(&restarted, &whole_node, now), 0);
        expect_wanted("after the restart", &restarted, "");
        assert_true(restarted.is_complete);
}

static void test_a_directory_that_never_had_files_disowns_no_pod(void **state) {
        _cleanup_(sources_done) Sources sources = {};

        assert_int_equal(scan(&sources, "."), 0);
        assert_false(sources.is_complete);
        apply(&sources, &(Edit){ "1", POD("p", "a"), "a" });
        apply(&sources, &(Edit){ "1", NULL, "" });
        assert_true(sources.is_complete);
}

static void test_half_a_file_that_is_valid_is_not_taken(void **state) {
#define START                                                                                     \
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: other}}\n---\n" \
        "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: low}\nvalue: 1"
        _cleanup_(sources_done) Sources sources = {};
        _cleanup_close_ int writer = -EBADF;

        write_and_scan(&sources, "policy/1", START "00\n", 1);
        write_and_scan(&sources, "policy/1", START, 1);
        expect_int("cut short", low_value(&sources), 100);

        writer = open("policy/1", O_WRONLY | O_APPEND | O_CLOEXEC);
        assert_int_equal(write(writer, "\n", 1), 1);
        assert_int_equal(sources_scan(&sources, &whole_node, 1), 0);
        expect_int("still open", low_value(&sources), 100);

        writer = safe_close(writer);
        assert_int_equal(sources_scan(&sources, &whole_node, 1), 0);
        expect_int("closed", low_value(&sources), 1);
}

static void test_a_duplicate_never_displaces_policy(void **state) {
        _cleanup_(sources_done) Sources sources = {}, restarted = {};

        write_and_scan(&sources, "policy/2", LOW(5), 1);
        assert_true(sources.policy_changed);
        write_and_scan(&sources, "policy/1", LOW(6), 1);
        assert_false(sources.policy_changed);
        expect_problem(&sources.policy_files.reports.items->problems, SEVERITY_ERROR, "metadata.name", 0,
                       "policy/2");
        write_and_scan(&sources, "policy/2", LOW(7), 1);
        assert_int_equal(low_value(&sources), 7);

        assert_int_equal(sources_scan(&restarted, &whole_node, 1), 0);
        assert_int_equal(low_value(&restarted), 7);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_add_edit_remove),
                IN_SCRATCH_DIRECTORY(test_identity),
                IN_SCRATCH_DIRECTORY(test_the_last_good_version_stays),
                IN_SCRATCH_DIRECTORY(test_what_cannot_be_read_stops_nothing),
                IN_SCRATCH_DIRECTORY(test_kinds_of_path),
                IN_SCRATCH_DIRECTORY(test_remembered_pods),
                IN_SCRATCH_DIRECTORY(test_skipped_files_are_listed_and_not_run),
                IN_SCRATCH_DIRECTORY(test_a_duplicate_never_displaces_the_running_pod),
                IN_SCRATCH_DIRECTORY(test_the_name_stays_with_its_file_through_an_edit),
                IN_SCRATCH_DIRECTORY(test_the_last_good_version_outlives_the_agent),
                IN_SCRATCH_DIRECTORY(test_a_file_that_is_replaced_is_not_missed),
                IN_SCRATCH_DIRECTORY(test_a_directory_that_is_away_orders_nothing),
                IN_SCRATCH_DIRECTORY(test_a_path_that_names_one_file),
                IN_SCRATCH_DIRECTORY(test_another_directory_with_files_is_followed),
                IN_SCRATCH_DIRECTORY(test_a_broken_file_that_is_renamed_stays_in_force),
                IN_SCRATCH_DIRECTORY(test_many_changes_are_read_in_batches_and_take_effect_together),
                IN_SCRATCH_DIRECTORY(test_a_file_that_is_written_in_pieces_is_waited_for),
                IN_SCRATCH_DIRECTORY(test_each_piece_of_an_edited_file_starts_the_wait_anew),
                IN_SCRATCH_DIRECTORY(test_a_file_in_utf16_may_lose_its_last_lines),
                IN_SCRATCH_DIRECTORY(test_unreadable_files_hold_up_no_batch),
                IN_SCRATCH_DIRECTORY(test_a_pod_that_was_stopping_is_not_brought_back),
                IN_SCRATCH_DIRECTORY(test_a_directory_that_never_had_files_disowns_no_pod),
                IN_SCRATCH_DIRECTORY(test_half_a_file_that_is_valid_is_not_taken),
                IN_SCRATCH_DIRECTORY(test_a_duplicate_never_displaces_policy),
        };

        log_open(LOG_CRIT);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
