/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/concurrency-limit.h"
#include "helpers.h"

typedef struct Visitor {
        Permit permit;
        char name;
        char *log;
} Visitor;

typedef struct Gate {
        sd_event *event;
        ConcurrencyLimit limit;
        Visitor visitors[5];
        char log[16]; /* who was let in after waiting */
} Gate;

static void on_admitted(void *userdata) {
        const Visitor *visitor = userdata;

        visitor->log[strlen(visitor->log)] = visitor->name;
}

static int gate_setup(void **state) {
        Gate *gate = *state = calloc(1, sizeof(Gate));

        return gate && sd_event_new(&gate->event) >= 0 ? concurrency_limit_init(&gate->limit, gate->event)
                                                       : -1;
}

static int gate_teardown(void **state) {
        Gate *gate = *state;

        FOREACH_ITEM(visitor, CASES(gate->visitors))
                concurrency_limit_release(&gate->limit, &visitor->permit);
        concurrency_limit_done(&gate->limit);
        sd_event_unref(gate->event);
        free(gate);
        return 0;
}

static Permit *permit_of(Gate *gate, char name) {
        return &gate->visitors[name - 'a'].permit;
}

static bool enter(Gate *gate, char name, int64_t priority, usec_t since) {
        Visitor *visitor = &gate->visitors[name - 'a'];

        *visitor = (Visitor){
                .permit = { .priority = priority,
                            .since = since,
                            .on_admitted = on_admitted,
                            .userdata = visitor },
                .name = name,
                .log = gate->log,
        };
        return concurrency_limit_acquire(&gate->limit, &visitor->permit);
}

static void await_log(const Gate *gate, const char *expected) {
        while (strlen(gate->log) < strlen(expected))
                assert_true(sd_event_run(gate->event, 60 * USEC_PER_SEC) > 0);
        assert_string_equal(gate->log, expected);
}

static void test_priority_comes_first_and_then_seniority(void **state) {
        Gate *gate = *state;

        concurrency_limit_configure(&gate->limit, 1, USEC_INFINITY);
        assert_true(enter(gate, 'a', 0, 9));
        assert_false(enter(gate, 'b', 0, 5));
        assert_false(enter(gate, 'c', 0, 1));
        assert_false(enter(gate, 'd', 7, 8));

        concurrency_limit_release(&gate->limit, permit_of(gate, 'a'));
        assert_false(enter(gate, 'e', -1, 0)); /* the free place is not the newcomer's */
        await_log(gate, "d");
        assert_int_equal(permit_of(gate, 'c')->state, PERMIT_WAITING);

        concurrency_limit_release(&gate->limit, permit_of(gate, 'b'));
        concurrency_limit_configure(&gate->limit, 3, USEC_INFINITY);
        await_log(gate, "dce");
}

static void test_the_place_that_was_renewed_least_lately_is_lost_first(void **state) {
        Gate *gate = *state;

        concurrency_limit_configure(&gate->limit, 2, USEC_PER_MSEC);
        assert_true(enter(gate, 'a', 0, 0));
        assert_true(enter(gate, 'b', 0, 0));
        concurrency_limit_renew(&gate->limit, permit_of(gate, 'a'));
        assert_false(enter(gate, 'c', 0, 0));

        await_log(gate, "c");
        assert_int_equal(permit_of(gate, 'a')->state, PERMIT_HELD);
        assert_int_equal(permit_of(gate, 'b')->state, PERMIT_NONE);
        concurrency_limit_release(&gate->limit, permit_of(gate, 'b'));
        assert_int_equal(gate->limit.n_inside, 2);
}

static void test_no_timer_runs_while_nobody_waits(void **state) {
        Gate *gate = *state;

        concurrency_limit_configure(&gate->limit, 1, USEC_PER_MSEC);
        assert_true(enter(gate, 'a', 0, 0));
        assert_false(timer_is_set(&gate->limit.timer));
}

#define GATE_TEST(test) cmocka_unit_test_setup_teardown(test, gate_setup, gate_teardown)

int main(void) {
        const struct CMUnitTest tests[] = {
                GATE_TEST(test_priority_comes_first_and_then_seniority),
                GATE_TEST(test_the_place_that_was_renewed_least_lately_is_lost_first),
                GATE_TEST(test_no_timer_runs_while_nobody_waits),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
