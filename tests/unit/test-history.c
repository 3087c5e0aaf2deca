/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each test runs in an empty temporary directory of its own. */
#include "base/file.h"
#include "base/log.h"
#include "eviction/history.h"
#include "helpers.h"

#define DIRECTORY "state/decisions"

static sd_event *event;
static History *history;

static int set_up(void **state) {
        char *path = text_printf("%s/keelet-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");

        *state = path;
        log_open(LOG_ERR);
        if (!path || !mkdtemp(path) || chdir(path) < 0 || sd_event_new(&event) < 0)
                return -1;
        history = history_new(event, DIRECTORY);
        return history ? 0 : -1;
}

static int tear_down(void **state) {
        _cleanup_free_ char *path = *state;

        history = history_free(history);
        event = sd_event_unref(event);
        return chdir("/") < 0 ? -1 : directory_remove(path);
}

static void reopen(void) {
        history_free(history);
        history = history_new(event, DIRECTORY);
        assert_non_null(history);
}

static void add(Signal signal, usec_t made) {
        const Decision decision = { .observation = { signal, made } };

        history_add(history, decision_record(&decision, 0, NULL, NULL));
}

static void add_many(int count) {
        while (count-- > 0)
                add(SIGNAL_MEMORY, USEC_PER_SEC);
}

/* Each save ends with one event. */
static void await_saves(int count) {
        while (count-- > 0)
                assert_true(sd_event_run(event, 60 * USEC_PER_SEC) > 0);
}

/* One member of every record, newest first; 0 where it is missing. */
static void expect_members(const char *key, const char *expected) {
        _cleanup_json_ json_t *records = history_records(history), *members = json_array();
        const json_t *record;
        size_t index;

        json_array_foreach(records, index, record)
                json_append(&members, json_integer(json_get_integer(record, key)));
        expect_json(key, members, expected);
}

static void expect_kept(int64_t oldest, int64_t newest) {
        _cleanup_json_ json_t *records = history_records(history);
        _cleanup_(names_done) Names names = {};

        assert_int_equal(directory_list(DIRECTORY, &names), 0);
        assert_int_equal(names.count, newest - oldest + 1);
        assert_int_equal(json_array_size(records), names.count);
        for (int64_t id = oldest; id <= newest; id++) {
                assert_string_equal(names.items[id - oldest], AT("%010jd.json", (intmax_t) id));
                assert_int_equal(json_get_integer(json_array_get(records, newest - id), "id"), id);
        }
}

static void test_records_survive_and_ids_go_on(void **state) {
        _cleanup_json_ json_t *before = NULL, *after = NULL;

        expect_members("id", "[]");
        add_many(3);
        await_saves(3);
        expect_kept(1, 3);

        before = history_records(history);
        reopen();
        after = history_records(history);
        assert_true(json_equal(before, after));

        /* Closing saves what the loop had no time for. */
        add_many(2);
        reopen();
        expect_kept(1, 5);
}

static void test_only_the_last_32_are_kept(void **state) {
        for (int64_t id = 1; id <= 35; id++) {
                add_many(1);
                await_saves(1);
                expect_kept(MAX(id - 31, 1), id);
        }

        /* Faster than the disk. */
        add_many(40);
        reopen();
        expect_kept(44, 75);
}

static void test_time_is_that_of_the_decision(void **state) {
        usec_t earliest = clock_realtime() - 7 * USEC_PER_SEC;
        _cleanup_json_ json_t *records = NULL;

        add(SIGNAL_MEMORY, clock_monotonic() - 5 * USEC_PER_SEC);
        records = history_records(history);
        assert_in_range(json_get_timestamp(json_array_get(records, 0), "time"), earliest,
                        clock_realtime() - 4 * USEC_PER_SEC);
}

static void test_relief(void **state) {
        add(SIGNAL_MEMORY, 100);
        add(SIGNAL_MEMORY, 300);
        add(SIGNAL_NODEFS_INODES, 300);
        add(SIGNAL_STORAGE_LIMIT, 300);
        add(SIGNAL_MEMORY, 900);
        add(SIGNAL_PIDS, 900);

        history_record_relief(history, PRESSURE_MEMORY, 500);
        expect_members("reliefUsec", "[0, 0, 0, 0, 200, 400]");
        history_record_relief(history, PRESSURE_MEMORY, 950);
        history_record_relief(history, PRESSURE_DISK, 1000);
        expect_members("reliefUsec", "[0, 50, 0, 700, 200, 400]");

        /* The first was being saved when it changed, so it is saved twice. */
        await_saves(7);

        /* An earlier run's monotonic times may be another boot's. */
        reopen();
        history_record_relief(history, PRESSURE_PIDS, 2000);
        expect_members("reliefUsec", "[0, 50, 0, 700, 200, 400]");
}

static void test_unwritable_directory(void **state) {
        /* A file in the way stops root too. */
        assert_int_equal(file_replace("state", ""), 0);
        reopen();
        add_many(2);
        await_saves(1);
        expect_members("id", "[2, 1]");

        assert_int_equal(unlink("state"), 0);
        add_many(1);
        await_saves(3);
        expect_kept(1, 3);
}

static void test_files_that_cannot_be_read_are_left_alone(void **state) {
        static const struct {
                const char *name, *text;
        } files[] = {
                { "0000000002.json", "{\"version\": 1, \"id\"" },
                { "0000000003.json", "" },
                { "0000000004.json", "[1]" },
                { "0000000005.json", "{\"version\": 2, \"id\": 5}" },
                { "99999999999999999999.json", "{\"version\": 1}" },
                { "0000000009.json.bak", "{\"version\": 1}" },
                { "notes", "mine" },
        };

        add_many(1);
        await_saves(1);
        FOREACH_ITEM(file, CASES(files))
                assert_int_equal(file_replace(AT(DIRECTORY "/%s", file->name), file->text), 0);
        reopen();
        expect_members("id", "[1]");

        add_many(1);
        reopen();
        expect_members("id", "[6, 1]");
        FOREACH_ITEM(file, CASES(files)) {
                _cleanup_free_ char *text = NULL;

                expect_int(file->name, file_read(AT(DIRECTORY "/%s", file->name), KIB, &text, NULL), 0);
                expect_text(file->name, text, file->text);
        }
}

static void test_no_record_takes_no_id(void **state) {
        history_add(history, NULL);
        add_many(1);
        expect_members("id", "[1]");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_setup_teardown(test_records_survive_and_ids_go_on, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_only_the_last_32_are_kept, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_time_is_that_of_the_decision, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_relief, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_unwritable_directory, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_files_that_cannot_be_read_are_left_alone, set_up,
                                                tear_down),
                cmocka_unit_test_setup_teardown(test_no_record_takes_no_id, set_up, tear_down),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
