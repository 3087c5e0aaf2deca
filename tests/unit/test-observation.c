/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pod has one container, a. An id is a name and an attempt; sandboxes are named S. */
#include "helpers.h"
#include "pod-state/exit-watch.h"
#include "pod-state/observation.h"

#define REALTIME (1700000000 * USEC_PER_SEC)
#define SANDBOX(attempt, state) \
        { "S" #attempt, NULL, NULL, attempt, RUN_##state }
#define RUN(name, attempt, sandbox, state) \
        { #name #attempt, #name, "S" #sandbox, attempt, RUN_##state }

typedef RuntimeContainer List[8];
#define observe(pod, ...) observe_list(pod, (List){ __VA_ARGS__ })

static void observe_list(PodState *pod, const RuntimeContainer *list) {
        RuntimeContainers listing = { (RuntimeContainer *) list };

        while (list[listing.count].id)
                listing.count++;

        assert_int_equal(pod_state_observe(pod, &listing, REALTIME), 0);
}

static int make_pod(void **state) {
        PodState *pod = *state = malloc(sizeof(PodState));

        return pod ? pod_state_init(pod, pod_from_spec(ONE_CONTAINER(""))) : -1;
}

static int free_pod(void **state) {
        _cleanup_free_ PodState *pod = *state;

        pod_state_done(pod);
        pod_spec_unref((PodSpec *) pod->spec);
        return 0;
}

static void expect_garbage(const char *label, const PodState *pod, const char *expected) {
        char text[64] = "", *end = text;

        FOREACH_ITEM(item, pod->garbage) {
                end = stpcpy(stpcpy(end, end == text ? "" : " "), item->id);
                expect_int(label, item->is_sandbox, item->id[0] == 'S');
        }
        expect_text(label, text, expected);
}

static void test_what_is_kept(void **state) {
        static const struct {
                const char *label;
                List list;
                const char *sandbox, *current, *previous, *garbage;
                bool is_old;
        } cases[] = {
                { "nothing", {}, NULL, NULL, NULL, "" },
                { "one run", { SANDBOX(0, RUNNING), RUN(a, 0, 0, RUNNING) }, "S0", "a0", NULL, "" },
                { "the two newest, in any order",
                  { RUN(a, 9, 0, EXITED), RUN(a, 10, 0, RUNNING), RUN(a, 2, 0, EXITED),
                    SANDBOX(0, RUNNING) },
                  "S0",
                  "a10",
                  "a9",
                  "a2" },
                { "not in the spec",
                  { SANDBOX(0, RUNNING), RUN(x, 0, 0, RUNNING) },
                  "S0",
                  NULL,
                  NULL,
                  "x0" },
                { "two runs at once",
                  { SANDBOX(0, RUNNING), RUN(a, 0, 0, RUNNING), RUN(a, 1, 0, RUNNING) },
                  "S0",
                  "a1",
                  "a0",
                  "a0" },
                { "an old sandbox stays for its run",
                  { SANDBOX(0, EXITED), SANDBOX(2, RUNNING), SANDBOX(1, EXITED), RUN(a, 0, 1, EXITED) },
                  "S2",
                  "a0",
                  NULL,
                  "S0",
                  true },
                { "unless it is running",
                  { SANDBOX(0, RUNNING), SANDBOX(1, RUNNING), RUN(a, 0, 0, EXITED) },
                  "S1",
                  "a0",
                  NULL,
                  "S0",
                  true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(ONE_CONTAINER(""));
                _cleanup_(pod_state_done) PodState pod;

                assert_int_equal(pod_state_init(&pod, spec), 0);
                for (int times = 0; times < 2; times++) {
                        observe_list(&pod, c->list);
                        expect_text(c->label, pod.sandbox.id, c->sandbox);
                        expect_text(c->label, pod.containers.items->current.id, c->current);
                        expect_text(c->label, pod.containers.items->previous.id, c->previous);
                        expect_int(c->label, container_has_run_in_sandbox(pod.containers.items),
                                   c->current && !c->is_old);
                        expect_int(c->label, pod.has_node_state, c->sandbox != NULL);
                        expect_garbage(c->label, &pod, c->garbage);
                }
        }
}

static void test_only_a_change_needs_a_new_status(void **state) {
        PodState *pod = *state;
        Run *run = &pod->containers.items->current;

        observe(pod, SANDBOX(0, RUNNING), RUN(a, 0, 0, RUNNING));
        assert_false(run->has_status);
        run->has_status = true;
        run->refresh.until = USEC_INFINITY;

        observe(pod, SANDBOX(0, RUNNING), RUN(a, 0, 0, RUNNING));
        assert_true(run->has_status && run->refresh.until == USEC_INFINITY);

        observe(pod, SANDBOX(0, EXITED), RUN(a, 0, 0, EXITED));
        assert_true(run->state == RUN_EXITED && !run->has_status && run->refresh.until == 0);
        assert_int_equal(pod->sandbox.state, RUN_EXITED);
}

static void test_a_run_that_vanished_is_remembered(void **state) {
        PodState *pod = *state;
        ContainerState *a = pod->containers.items;

        observe(pod, SANDBOX(0, RUNNING), RUN(a, 0, 0, EXITED), RUN(a, 1, 0, RUNNING));
        a->previous.has_status = true;
        a->previous.exit_code = 3;

        observe(pod);
        assert_int_equal(pod->sandbox.state, RUN_NONE);
        assert_true(a->current.state == RUN_EXITED && a->current.has_status);
        assert_int_equal(a->current.attempt, 1);
        assert_int_equal(a->current.exit_code, 137);
        assert_int_equal(a->current.finished, REALTIME);
        assert_string_equal(a->current.reason, "ContainerStatusUnknown");
        assert_int_equal(a->previous.exit_code, 3);
}

static void test_a_container_whose_answer_was_lost(void **state) {
        PodState *pod = *state;
        ContainerState *a = pod->containers.items;

        observe(pod, SANDBOX(0, RUNNING), RUN(a, 0, 0, EXITED), RUN(a, 1, 0, EXITED));
        a->current.exit_code = 3;

        observe(pod, SANDBOX(0, RUNNING), RUN(a, 0, 0, EXITED), RUN(a, 1, 0, EXITED), RUN(a, 2, 0, CREATED));
        assert_string_equal(a->current.id, "a2");
        assert_int_equal(a->current.state, RUN_CREATED);
        assert_int_equal(a->previous.exit_code, 3);
        expect_garbage("the oldest", pod, "a0");
}

static void test_a_sandbox_whose_answer_was_lost(void **state) {
        PodState *pod = *state;

        observe(pod, SANDBOX(0, EXITED), RUN(a, 0, 0, EXITED));
        pod->sandbox_stopped = true;
        pod->stop_deadline = 1;

        observe(pod, SANDBOX(1, RUNNING));
        assert_false(pod->sandbox_stopped);
        assert_true(pod->containers.items->current.in_old_sandbox);
        assert_int_equal(pod->stop_deadline, 0);

        /* The grace period of a deletion is not begun again. */
        pod->deleted = true;
        pod->stop_deadline = 1;
        observe(pod, SANDBOX(2, RUNNING));
        assert_int_equal(pod->stop_deadline, 1);
}

static void test_discarding_takes_every_sandbox(void **state) {
        PodState *pod = *state;

        observe(pod, SANDBOX(0, EXITED), RUN(a, 0, 0, EXITED));
        pod->discarding = true;

        observe(pod, SANDBOX(0, EXITED), SANDBOX(1, RUNNING), RUN(a, 0, 0, EXITED));
        expect_garbage("both", pod, "S0 S1");
        observe(pod);
        expect_garbage("none", pod, "");
        assert_true(pod->has_node_state); /* its files are still there */
}

static void test_only_an_awaited_exit_is_polled_finely(void **state) {
        Run run = {};

        for (int i = 0; i < 8; i++)
                run_refresh_soon(&run);
        assert_int_equal(run.refresh.delay, 2 * USEC_PER_SEC);

        run_mark_process_ended(&run);
        assert_int_equal(run.refresh.delay, 20 * USEC_PER_MSEC);
        run_mark_process_ended(&run);
        assert_int_equal(run.refresh.delay, 22500);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_what_is_kept),
                cmocka_unit_test(test_only_an_awaited_exit_is_polled_finely),
                cmocka_unit_test_setup_teardown(test_only_a_change_needs_a_new_status, make_pod, free_pod),
                cmocka_unit_test_setup_teardown(test_a_run_that_vanished_is_remembered, make_pod, free_pod),
                cmocka_unit_test_setup_teardown(test_a_container_whose_answer_was_lost, make_pod, free_pod),
                cmocka_unit_test_setup_teardown(test_a_sandbox_whose_answer_was_lost, make_pod, free_pod),
                cmocka_unit_test_setup_teardown(test_discarding_takes_every_sandbox, make_pod, free_pod),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
