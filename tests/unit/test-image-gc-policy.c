/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "image/gc-policy.h"

#define SEC USEC_PER_SEC

static const Config usual = { .image_high_percent = 85, .image_low_percent = 80 };

static void test_thresholds(void **state) {
        static const struct {
                const char *label;
                int64_t high, low, capacity, available, bytes;
        } cases[] = {
                { "below", 85, 80, 1000, 160, 0 },   { "rounded up", 85, 80, 1000, 159, 41 },
                { "full", 85, 80, 1000, 0, 200 },    { "turned off", 100, 80, 1000, 0, 0 },
                { "unknown", 85, 80, 0, 0, 0 },      { "more free than there is", 1, 0, 1000, 2000, 0 },
                { "at both", 80, 80, 1000, 205, 0 }, { "huge", 85, 0, INT64_MAX, 0, INT64_MAX },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const Config config = { .image_high_percent = c->high, .image_low_percent = c->low };
                ImageGcGoal goal = {};

                expect_int(c->label,
                           image_schedule_next(&(ImageSchedule){}, &config, c->capacity, c->available, SEC,
                                               &goal),
                           c->bytes > 0);
                expect_int(c->label, goal.bytes, c->bytes);
        }
}

/* The seconds at which collections begin, if all fail, with a reading every 10 s. */
static const char *rounds(Arena *arena, ImageSchedule *schedule, const Config *config, int64_t available,
                          int from, int to) {
        const char *text = "";
        ImageGcGoal goal;

        for (int second = from; second < to; second += 10)
                if (image_schedule_next(schedule, config, 100, available, second * SEC, &goal)) {
                        image_schedule_record_result(schedule, goal.bytes > 0, second * SEC);
                        text = arena_printf(arena, "%s%i ", text, second);
                }
        return text;
}

static void test_retries_slow_down_until_there_is_room(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        ImageSchedule schedule = {};

        assert_string_equal(rounds(&arena, &schedule, &usual, 10, 0, 1100), "0 30 90 210 450 750 1050 ");
        assert_int_equal(schedule.failures, 7);
        assert_string_equal(rounds(&arena, &schedule, &usual, 50, 1100, 1110), "");
        assert_string_equal(rounds(&arena, &schedule, &usual, 10, 1110, 1200), "");
        assert_string_equal(rounds(&arena, &schedule, &usual, 50, 1200, 2000), "");
        assert_string_equal(rounds(&arena, &schedule, &usual, 10, 2000, 2050), "2000 2030 ");
        assert_int_equal(schedule.failures, 2);
}

static void test_ages_are_looked_at_below_the_threshold(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Config config = usual;

        config.image_maximum_age = 3600 * SEC;
        assert_string_equal(rounds(&arena, &(ImageSchedule){}, &config, 50, 0, 700), "300 600 ");
        config.image_maximum_age = 20 * SEC;
        assert_string_equal(rounds(&arena, &(ImageSchedule){}, &config, 50, 0, 50), "20 40 ");
}

static void test_order(void **state) {
        static const struct {
                ImageGcGoal goal;
                usec_t uptime;
                const char *order;
        } cases[] = {
                { {}, 1000, "" },
                { { .bytes = 1 }, 1000, "inherited new stale recent " },
                { { .maximum_age = 100 }, 1000, "stale inherited " },
                { { .maximum_age = 600 }, 550, "" },
                { { .bytes = 1, .maximum_age = 100 }, 1000, "stale inherited new recent " },
        };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases)) {
                UnusedImage all[] = {
                        { .name = "stale", .last_used = 1500, .age = 900 },
                        { .name = "recent", .last_used = 1990, .age = USEC_INFINITY },
                        { .name = "new", .age = 50 },
                        { .name = "inherited", .age = USEC_INFINITY },
                };
                UnusedImages images = { all, ELEMENTSOF(all) };
                const char *order = "";

                for (UnusedImage *image; (image = image_choose(&images, &c->goal, c->uptime, 2000));) {
                        order = arena_printf(&arena, "%s%s ", order, image->name);
                        *image = all[--images.count];
                }
                assert_string_equal(order, c->order);
        }
}

static void test_uses_are_bounded(void **state) {
        _cleanup_json_ json_t *uses = json_object();
        _cleanup_(arena_done) Arena arena = {};

        image_uses_record(uses, NULL, 1);
        for (int i = 1; i <= IMAGE_USES_MAX + 1; i++) {
                image_uses_record(uses, "steady", i);
                image_uses_record(uses, arena_printf(&arena, "%i", i), i);
        }
        assert_int_equal(json_object_size(uses), IMAGE_USES_MAX);
        assert_int_equal(json_get_integer(uses, "steady"), IMAGE_USES_MAX + 1);
        assert_null(json_object_get(uses, "2"));
        assert_int_equal(json_get_integer(uses, "3"), 3);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_thresholds),
                cmocka_unit_test(test_retries_slow_down_until_there_is_room),
                cmocka_unit_test(test_ages_are_looked_at_below_the_threshold),
                cmocka_unit_test(test_order),
                cmocka_unit_test(test_uses_are_bounded),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
