/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "node/event-log.h"

static const Metadata web = { "web", "default", "u1" }, db = { "db", "default", "u2" };

static void test_repeats_are_counted(void **state) {
        _cleanup_(event_log_done) EventLog log = {};
        _cleanup_json_ json_t *all = NULL, *one = NULL, *picked = NULL;

        event_log_init(&log);
        event_log_add(&log, &(Event){ &web, NULL, EVENT_WARNING, "BackOff", "again" }, USEC_PER_SEC);
        event_log_add(&log, &(Event){ &db, NULL, EVENT_WARNING, "BackOff", "again" }, 2 * USEC_PER_SEC);
        event_log_add(&log, &(Event){ &web, NULL, EVENT_WARNING, "BackOff", "again" }, 3 * USEC_PER_SEC);

        all = event_log_to_json(&log, "node", NULL);
        one = event_log_to_json(&log, "node", "u1");
        picked = JSON_PICK(json_array_get(all, 1), "count", "firstTimestamp", "lastTimestamp");
        assert_int_equal(json_array_size(all), 2);
        assert_int_equal(json_array_size(one), 1);
        expect_json(
                "repeat", picked,
                "{'count': 2, 'firstTimestamp': '1970-01-01T00:00:01Z', 'lastTimestamp': '1970-01-01T00:00:03Z'}");
}

static void test_routine_does_not_push_out_a_warning(void **state) {
        _cleanup_(event_log_done) EventLog log = {};
        _cleanup_json_ json_t *all = NULL;

        event_log_init(&log);
        event_log_add(&log, &(Event){ &db, NULL, EVENT_WARNING, "Evicted", "short" }, 1);
        for (unsigned i = 0; i < 2 * EVENT_LOG_ENTRIES_MAX; i++)
                event_log_add(&log, &(Event){ &web, NULL, EVENT_NORMAL, "Started", AT("%u", i) }, 2);

        all = event_log_to_json(&log, "node", NULL);
        assert_int_equal(json_array_size(all), EVENT_LOG_ENTRIES_MAX);
        assert_string_equal(json_get_string(json_array_get(all, 0), "reason"), "Evicted");
}

static void test_an_init_container_is_named_as_one(void **state) {
        const ContainerSpec container = { .name = "setup", .kind = CONTAINER_INIT };
        _cleanup_(event_log_done) EventLog log = {};
        _cleanup_json_ json_t *all = NULL;

        event_log_init(&log);
        event_log_add(&log, &(Event){ &web, &container, EVENT_NORMAL, "Started", "" }, 1);
        all = event_log_to_json(&log, "node", NULL);
        assert_string_equal(
                json_get_string(json_object_get(json_array_get(all, 0), "involvedObject"), "fieldPath"),
                "spec.initContainers{setup}");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_repeats_are_counted),
                cmocka_unit_test(test_routine_does_not_push_out_a_warning),
                cmocka_unit_test(test_an_init_container_is_named_as_one),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
