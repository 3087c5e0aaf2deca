/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/concurrency-limit.h"
#include "helpers.h"

typedef struct Waiter {
        Permit permit;
        char name;
        char *log;
} Waiter;

typedef struct Fixture {
        sd_event *event;
        ConcurrencyLimit limit;
        Waiter waiters[5];
        char log[16]; /* who was let in after waiting */
} Fixture;

static void on_admitted(void *userdata) {
        const Waiter *waiter = userdata;

        waiter->log[strlen(waiter->log)] = waiter->name;
}

static int fixture_setup(void **state) {
        Fixture *fixture = *state = calloc(1, sizeof(Fixture));

        return fixture && sd_event_new(&fixture->event) >= 0
                       ? concurrency_limit_init(&fixture->limit, fixture->event)
                       : -1;
}

static int fixture_teardown(void **state) {
        Fixture *fixture = *state;

        FOREACH_ITEM(waiter, CASES(fixture->waiters))
                concurrency_limit_release(&fixture->limit, &waiter->permit);
        concurrency_limit_done(&fixture->limit);
        sd_event_unref(fixture->event);
        free(fixture);
        return 0;
}

static Permit *permit_of(Fixture *fixture, char name) {
        return &fixture->waiters[name - 'a'].permit;
}

static bool acquire(Fixture *fixture, char name, int64_t priority, usec_t since) {
        Waiter *waiter = &fixture->waiters[name - 'a'];

        *waiter = (Waiter){
                .permit = { .priority = priority,
                            .since = since,
                            .on_admitted = on_admitted,
                            .userdata = waiter },
                .name = name,
                .log = fixture->log,
        };
        return concurrency_limit_acquire(&fixture->limit, &waiter->permit);
}

static void await_log(const Fixture *fixture, const char *expected) {
        while (strlen(fixture->log) < strlen(expected))
                assert_true(sd_event_run(fixture->event, 60 * USEC_PER_SEC) > 0);
        assert_string_equal(fixture->log, expected);
}

static void test_priority_comes_first_and_then_age(void **state) {
        Fixture *fixture = *state;

        concurrency_limit_configure(&fixture->limit, 1, USEC_INFINITY);
        assert_true(acquire(fixture, 'a', 0, 9));
        assert_false(acquire(fixture, 'b', 0, 5));
        assert_false(acquire(fixture, 'c', 0, 1));
        assert_false(acquire(fixture, 'd', 7, 8));

        concurrency_limit_release(&fixture->limit, permit_of(fixture, 'a'));
        assert_false(acquire(fixture, 'e', -1, 0)); /* the free place is not the newcomer's */
        await_log(fixture, "d");
        assert_int_equal(permit_of(fixture, 'c')->state, PERMIT_WAITING);

        concurrency_limit_release(&fixture->limit, permit_of(fixture, 'b'));
        concurrency_limit_configure(&fixture->limit, 3, USEC_INFINITY);
        await_log(fixture, "dce");
}

static void test_the_least_recently_renewed_permit_is_revoked_first(void **state) {
        Fixture *fixture = *state;

        concurrency_limit_configure(&fixture->limit, 2, USEC_PER_MSEC);
        assert_true(acquire(fixture, 'a', 0, 0));
        assert_true(acquire(fixture, 'b', 0, 0));
        concurrency_limit_renew(&fixture->limit, permit_of(fixture, 'a'));
        assert_false(acquire(fixture, 'c', 0, 0));

        await_log(fixture, "c");
        assert_int_equal(permit_of(fixture, 'a')->state, PERMIT_HELD);
        assert_int_equal(permit_of(fixture, 'b')->state, PERMIT_NONE);
        concurrency_limit_release(&fixture->limit, permit_of(fixture, 'b'));
        assert_int_equal(fixture->limit.n_held, 2);
}

static void test_no_timer_runs_while_nobody_waits(void **state) {
        Fixture *fixture = *state;

        concurrency_limit_configure(&fixture->limit, 1, USEC_PER_MSEC);
        assert_true(acquire(fixture, 'a', 0, 0));
        assert_false(timer_is_set(&fixture->limit.timer));
}

#define GATE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

int main(void) {
        const struct CMUnitTest tests[] = {
                GATE_TEST(test_priority_comes_first_and_then_age),
                GATE_TEST(test_the_least_recently_renewed_permit_is_revoked_first),
                GATE_TEST(test_no_timer_runs_while_nobody_waits),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
