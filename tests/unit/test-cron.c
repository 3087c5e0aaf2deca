/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/workload/cron.h"
#include "helpers.h"

static usec_t at(const char *text) {
        usec_t time;

        assert_int_equal(timestamp_parse(text, &time), 0);
        return time;
}

static CronSchedule schedule_of(const char *text, const char *zone) {
        CronSchedule schedule = { .time_zone = zone };
        Error error;

        assert_true(time_zone_exists(zone));
        assert_int_equal(cron_parse(text, &schedule, &error), 0);
        return schedule;
}

static void test_next_time(void **state) {
        static const struct {
                const char *schedule, *zone, *after, *next;
        } cases[] = {
                { "* * * * *", "UTC", "2026-01-01T10:00:00Z", "2026-01-01T10:01:00Z" },
                { "*/20 9-17 * * MON-fri", "UTC", "2026-01-02T17:40:00Z", "2026-01-05T09:00:00Z" },
                { "5/25,7 * ? * *", "UTC", "2026-01-01T10:07:30Z", "2026-01-01T10:30:00Z" },
                { "@monthly", "UTC", "2026-12-31T23:59:59Z", "2027-01-01T00:00:00Z" },
                { "0 0 29 feb *", "UTC", "2026-01-01T00:00:00Z", "2028-02-29T00:00:00Z" },
                /* The 13th or a Friday. With a step, too, the field counts as written. */
                { "0 0 13 * 5", "UTC", "2026-01-09T00:00:00Z", "2026-01-13T00:00:00Z" },
                { "0 0 */10 * 5", "UTC", "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z" },
                { "0 0 * * *", "Asia/Kathmandu", "2026-01-01T00:00:00Z", "2026-01-01T18:15:00Z" },
                /* 02:30 does not exist on March 29, and exists twice on October 25. */
                { "30 2 * * *", "Europe/Paris", "2026-03-28T01:30:00Z", "2026-03-30T00:30:00Z" },
                { "30 2 * * *", "Europe/Paris", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z" },
                { "0 0 30 3 *", "Europe/Paris", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z" },
        };

        FOREACH_ITEM(row, CASES(cases)) {
                const CronSchedule schedule = schedule_of(row->schedule, row->zone);

                expect_text(row->schedule, timestamp_format(cron_next(&schedule, at(row->after))).text,
                            row->next);
        }
}

static void test_day_that_never_comes(void **state) {
        const CronSchedule schedule = schedule_of("0 0 31 2 *", "UTC");

        assert_true(cron_next(&schedule, at("2026-01-01T00:00:00Z")) == USEC_INFINITY);
}

static void test_latest_time(void **state) {
        const CronSchedule often = schedule_of("*/5 * * * *", "UTC"), yearly = schedule_of("@yearly", "UTC");
        usec_t now = at("2026-06-01T10:07:00Z");

        expect_text("often", timestamp_format(cron_latest(&often, 1, now)).text, "2026-06-01T10:05:00Z");
        expect_text("yearly", timestamp_format(cron_latest(&yearly, 1, now)).text, "2026-01-01T00:00:00Z");
        expect_int("none since", cron_latest(&often, at("2026-06-01T10:05:00Z"), now), 0);
}

static void test_bad_schedules_and_zones(void **state) {
        static const char *const schedules[] = { "",
                                                 "* * * *",
                                                 "* * * * * *",
                                                 "60 * * * *",
                                                 "* * 0 * *",
                                                 "* * * * 7",
                                                 "5-1 * * * *",
                                                 "*/0 * * * *",
                                                 "1,,2 * * * *",
                                                 "*-5 * * * *",
                                                 "@every 5m",
                                                 "TZ=UTC * * * * *",
                                                 "*/9223372036854775807 * * * *" },
                                 *const zones[] = { "Local",          "Europe",    "Europe/../Europe/Paris",
                                                    "/etc/localtime", "right/UTC", "europe/paris" };
        Error error;

        FOREACH_ITEM(text, CASES(schedules))
                expect_int(*text, cron_parse(*text, &(CronSchedule){}, &error), -EINVAL);
        FOREACH_ITEM(zone, CASES(zones))
                expect_int(*zone, time_zone_exists(*zone), false);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_next_time),
                cmocka_unit_test(test_day_that_never_comes),
                cmocka_unit_test(test_latest_time),
                cmocka_unit_test(test_bad_schedules_and_zones),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
