/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "pod-state/container-gc.h"
#include "pod-state/last-runs.h"
#include "pod-state/observation.h"

#define SEC USEC_PER_SEC
#define NOW (5000 * SEC)
#define REALTIME (1700000000 * SEC)

static Run ended(const char *id, uint32_t attempt, int exit_code) {
        return (Run){
                .id = strdup(id),
                .state = RUN_EXITED,
                .attempt = attempt,
                .has_status = true,
                .exit_code = exit_code,
                .finished = REALTIME,
                .reason = strdup(exit_code == 0 ? "Completed" : "Error"),
        };
}

/* Its container has run twice. */
static ContainerState *start(PodState *pod, const PodSpec *spec, int exit_code) {
        if (pod_state_init(pod, spec) < 0 || !pod->containers.items)
                abort();
        pod->has_node_state = true;
        pod->sandbox.state = RUN_RUNNING;
        pod->containers.items->previous = ended("first", 0, 1);
        pod->containers.items->current = ended("second", 1, exit_code);
        return pod->containers.items;
}

static void test_a_pod_that_goes_on_keeps_its_last_run(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(ONE_CONTAINER(""));
        _cleanup_(pod_state_done) PodState pod = {};
        ContainerState *container = start(&pod, spec, 1);

        container->current.state = RUN_RUNNING;
        assert_false(pod_state_request_gc(&pod, NOW));

        container->current.state = RUN_EXITED;
        pod.busy = true;
        assert_true(pod_state_request_gc(&pod, NOW) && pod.trimming);
        pod_state_trim(&pod);
        pod.trimming = false;
        assert_true(pod.container_gc == CONTAINER_GC_NONE && container_is_trimmed(container));
        assert_int_equal(pod.garbage.count, 1);
        assert_string_equal(pod.garbage.items[0].id, "first");
        assert_string_equal(container->previous.reason, "Error");
        assert_true(pod_is_releasing_disk(&pod, NOW) && !pod_is_releasing_disk(&pod, NOW + 30 * SEC));
        assert_false(pod_state_request_gc(&pod, NOW));
}

static void test_a_finished_pod_stays_finished_without_the_runtime(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                pod_from_spec(ONE_CONTAINER("") "restartPolicy: OnFailure");
        _cleanup_(pod_state_done) PodState pod = {}, adopted = {};
        _cleanup_json_ json_t *runs = NULL, *again = NULL;

        (void) start(&pod, spec, 0);
        assert_true(pod_state_request_gc(&pod, NOW) && pod.container_gc == CONTAINER_GC_WANTED);
        assert_false(pod_state_request_gc(&pod, NOW));
        runs = last_runs_format(&pod);

        assert_int_equal(pod_state_init(&adopted, spec), 0);
        last_runs_restore(&adopted, NULL);
        assert_int_equal(pod_phase(&adopted), PHASE_PENDING);
        last_runs_restore(&adopted, runs);
        assert_int_equal(pod_state_observe(&adopted, &(RuntimeContainers){}, REALTIME + SEC), 0);
        assert_int_equal(pod_phase(&adopted), PHASE_SUCCEEDED);
        again = last_runs_format(&adopted);
        assert_true(json_equal(runs, again));
}

static void test_a_victim_is_waited_for_but_not_for_ever(void **state) {
        PodState pod = { .spec = &(PodSpec){ .assigned = true },
                         .has_node_state = true,
                         .cgroup = SETUP_PARTIAL,
                         .volumes.setup = SETUP_PARTIAL,
                         .stop_deadline = NOW };

        assert_false(pod_is_releasing_pids(&pod, NOW) || pod_is_releasing_disk(&pod, NOW));
        pod.stop_reason = POD_STOP_EVICTED;
        assert_true(pod_is_releasing_pids(&pod, NOW) && pod_is_releasing_disk(&pod, NOW));
        assert_false(pod_is_releasing_pids(&pod, NOW + 30 * SEC) ||
                     pod_is_releasing_disk(&pod, NOW + 30 * SEC));

        pod.cgroup = pod.volumes.setup = SETUP_ABSENT;
        pod.container_gc = CONTAINER_GC_STATUS_SAVED;
        assert_true(!pod_is_releasing_pids(&pod, NOW) && pod_is_releasing_disk(&pod, NOW));
        pod.container_gc = CONTAINER_GC_DONE;
        assert_false(pod_is_releasing_disk(&pod, NOW));

        pod = (PodState){ .has_node_state = true, .deleted = true, .stop_deadline = NOW };
        assert_true(pod_is_releasing_disk(&pod, NOW) && !pod_is_releasing_disk(&pod, NOW + 30 * SEC));
        pod.sandbox.state = RUN_RUNNING;
        assert_false(pod_is_releasing_disk(&pod, NOW));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_pod_that_goes_on_keeps_its_last_run),
                cmocka_unit_test(test_a_finished_pod_stays_finished_without_the_runtime),
                cmocka_unit_test(test_a_victim_is_waited_for_but_not_for_ever),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
