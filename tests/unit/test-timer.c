/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sys/eventfd.h>

#include "base/timer.h"
#include "helpers.h"

typedef struct Counter {
        Timer timer;
        bool sets_itself;
        unsigned n_calls;
} Counter;

static void count(void *userdata) {
        Counter *counter = userdata;

        counter->n_calls++;
        if (counter->sets_itself)
                timer_set(&counter->timer, 0);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        count(userdata);
        return 0;
}

static void run_turns(sd_event *event, unsigned n_turns) {
        while (n_turns-- > 0)
                assert_true(sd_event_run(event, 0) >= 0);
}

static void test_the_last_setting_counts(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        Counter counter = {};

        assert_true(sd_event_new(&event) >= 0);
        assert_true(timer_init(&counter.timer, event, count, &counter) >= 0);

        timer_set(&counter.timer, 0);
        assert_true(timer_is_set(&counter.timer));
        timer_set_after(&counter.timer, USEC_PER_MINUTE);
        run_turns(event, 3);
        assert_int_equal(counter.n_calls, 0);

        timer_set_no_later(&counter.timer, 0);
        timer_set_no_later(&counter.timer, clock_monotonic() + USEC_PER_SEC);
        run_turns(event, 3);
        assert_int_equal(counter.n_calls, 1);
        assert_false(timer_is_set(&counter.timer));

        timer_set(&counter.timer, 0);
        timer_done(&counter.timer);
        run_turns(event, 3);
        assert_int_equal(counter.n_calls, 1);
}

static void test_a_timer_that_sets_itself_starves_no_descriptor(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        _cleanup_(sd_event_source_unrefp) sd_event_source *source = NULL;
        _cleanup_close_ int fd = eventfd(1, EFD_CLOEXEC);
        Counter eager = { .sets_itself = true }, reader = {};

        assert_true(sd_event_new(&event) >= 0);
        assert_true(timer_init(&eager.timer, event, count, &eager) >= 0);
        timer_set(&eager.timer, 0);
        run_turns(event, 3);

        assert_true(sd_event_add_io(event, &source, fd, EPOLLIN, on_readable, &reader) >= 0);
        run_turns(event, 30);
        assert_in_range(reader.n_calls, 10, 20);
        timer_done(&eager.timer);
}

static void test_a_timer_keeps_its_priority_in_the_next_turn(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        Counter client = {}, own = {};

        assert_true(sd_event_new(&event) >= 0);
        assert_true(timer_init(&client.timer, event, count, &client) >= 0);
        assert_true(timer_init(&own.timer, event, count, &own) >= 0);
        assert_true(sd_event_source_set_priority(client.timer.source, PRIORITY_CLIENTS) >= 0);

        timer_set(&client.timer, 0);
        timer_set(&own.timer, 0);
        run_turns(event, 1);
        assert_int_equal(own.n_calls, 1);
        assert_int_equal(client.n_calls, 0);
        timer_done(&client.timer);
        timer_done(&own.timer);
}

static usec_t time_of(const Timer *timer) {
        uint64_t when;

        assert_true(sd_event_source_get_time(timer->source, &when) >= 0);
        return (usec_t) when;
}

/* Each period is derived from the clock, to put the present at a known point of that period. */
static void test_a_periodic_timer_fires_at_a_multiple_that_is_not_too_soon(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        _cleanup_(timer_done) Timer timer = {};
        usec_t before = clock_monotonic(), period = 100 * before;

        assert_true(sd_event_new(&event) >= 0);
        assert_true(timer_init(&timer, event, NULL, NULL) >= 0);
        timer_set_periodic(&timer, period);
        assert_int_equal(time_of(&timer), period);

        period = before + before / 10;
        timer_set_periodic(&timer, period);
        assert_in_range(time_of(&timer), before + period / 2, clock_monotonic() + period / 2);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_last_setting_counts),
                cmocka_unit_test(test_a_timer_that_sets_itself_starves_no_descriptor),
                cmocka_unit_test(test_a_timer_keeps_its_priority_in_the_next_turn),
                cmocka_unit_test(test_a_periodic_timer_fires_at_a_multiple_that_is_not_too_soon),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
