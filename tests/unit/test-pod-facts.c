/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What follows from a pod's state: its phase, readiness and back-offs. pod-scene.h explains the words. */
#include "helpers.h"
#include "pod-scene.h"

static void test_a_restart_counts_once_it_has_started(void **state) {
        static const Case cases[] = {
                { "a:created+again", "2" },
                { "a:running+again+post-running", "2" },
                { "a:running+again", "3" },
                { "a:failed+again", "3" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(scene_done) Scene scene;

                scene_init(&scene, c->scene);
                scene.pod.containers.items->current.attempt = 3;
                expect_text(c->scene, AT("%u", container_restart_count(scene.pod.containers.items)),
                            c->expected);
        }
}

static void test_phase(void **state) {
        static const Case cases[] = {
                { "no-sandbox a", "Pending" },
                { "never no-sandbox a", "Pending" },
                { "a:running b:created", "Pending" },
                { "i:failed a", "Pending" },
                { "never i:ok a", "Pending" },
                { "never s:failed a", "Pending" },
                { "never i:failed a", "Failed" },
                { "never i:ok+oom a", "Failed" },
                { "i:running a:failed+old", "Pending" },
                { "a:ok", "Running" },
                { "a:created+again", "Running" },
                { "on-failure a:ok b:failed", "Running" },
                { "on-failure a:ok b:ok+oom", "Succeeded" },
                { "never a:failed b:running", "Running" },
                { "never a:ok+listed", "Running" },
                { "never a:ok b:failed", "Failed" },
                { "never s:failed a:ok", "Succeeded" },
                { "never dead a:ok", "Succeeded" },
                { "never dead a:ok b", "Failed" },
                { "never dead a:running", "Running" },
                { "never dead a:created+listed", "Pending" }, /* it may have started, and may yet succeed */
                { "terminating a:ok b:running", "Running" },
                { "terminating a:ok+listed", "Running" },
                { "terminating a:ok", "Succeeded" },
                { "terminating a:ok b:failed", "Failed" },
                { "terminating no-sandbox a", "Failed" },
                { "preempted a:running", "Failed" },
                { "evicted a:running", "Failed" },
                { "refused no-sandbox a", "Failed" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(scene_done) Scene scene;

                scene_init(&scene, c->scene);
                expect_text(c->scene, phase_names[pod_phase(&scene.pod)], c->expected);
        }
}

/* One container's life, row after row. All in seconds. */
static void test_back_off(void **state) {
        static const struct {
                int ran, seen_after, wait;
        } exits[] = {
                { 1, 0, 0 },     { 1, 0, 10 },  { 1, 0, 20 },      { 1, 0, 40 },
                { 1, 0, 80 },    { 1, 0, 160 }, { 1, 0, 300 },     { 600, 0, 300 },
                { 1, 100, 200 }, { 1, 301, 0 }, { 1, -3600, 300 }, /* the clock was set back */
                { 601, 0, 0 },   { 1, 0, 10 },
        };
        _cleanup_(scene_done) Scene scene;
        ContainerState *container;
        uint32_t attempt = 0;

        scene_init(&scene, "a");
        container = scene.pod.containers.items;
        FOREACH_ITEM(e, CASES(exits)) {
                container_add_run(&scene.pod, container, strdup("id"), attempt);
                container->current.state = RUN_EXITED;
                container->current.started = REALTIME - e->ran * SEC;
                container->current.finished = REALTIME;
                container_record_exit(container, NOW, REALTIME + e->seen_after * SEC);
                expect_int(AT("exit %u", attempt++), container->restart.until - NOW, e->wait * SEC);
        }
        assert_int_equal(scene.pod.garbage.count, ELEMENTSOF(exits) - 2);
}

static void test_a_failed_pull_does_not_delay_the_image_that_arrived(void **state) {
        _cleanup_(scene_done) Scene scene;
        ContainerState *container;

        scene_init(&scene, "a");
        container = scene.pod.containers.items;
        container->waiting_reason = "ErrImagePull";
        container->failure = (Backoff){ 10 * SEC, NOW + 10 * SEC };
        container->current.state = RUN_EXITED;
        container->current.stop_reason = STOP_CHANGED;

        container_record_exit(container, NOW, REALTIME);
        assert_null(container->waiting_reason);
        assert_int_equal(container->failure.until, 0);
}

static void test_when_a_pod_has_stopped(void **state) {
        static const Case cases[] = {
                { "untouched stale no-sandbox a", "yes" },
                { "stale no-sandbox a", "no" },
                { "busy no-sandbox a", "no" },
                { "a:ok", "no" },
                { "dead a:ok", "no" },
                { "dead released s:running a:ok", "no" },
                { "dead released a:ok", "yes" },
                { "dead released busy a:ok", "yes" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(scene_done) Scene scene;

                scene_init(&scene, c->scene);
                expect_text(c->scene, pod_has_stopped(&scene.pod) ? "yes" : "no", c->expected);
        }
}

static void test_runs_that_only_the_server_remembers(void **state) {
        static const Case cases[] = {
                { "never no-sandbox i a", "Failed" },
                { "never i a", "Failed" },
                { "never i a:running", "Running" },
                { "never no-sandbox i a:ok", "Succeeded" },
        };
        ReportedRun reported[] = { { .name = "i", .exit_code = { true, 0 } },
                                   { .name = "a", .attempt = 3 } };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(scene_done) Scene scene;

                scene_init(&scene, c->scene);
                pod_state_restore_reported(&scene.pod, &(ReportedRuns){ reported, ELEMENTSOF(reported) },
                                           REALTIME);
                expect_text(c->scene, phase_names[pod_phase(&scene.pod)], c->expected);
                expect_int(c->scene, container_succeeded(&scene.pod.containers.items[0]), true);
        }
}

static void test_which_probes_run_and_what_they_show(void **state) {
#define PROBED "a:running+startup+liveness+readiness"
        static const Case cases[] = {
                { "a:running", "started ready " },
                { "a:running+liveness+post-running", "" },
                { "listed a:running+liveness", "started ready " },
                { PROBED, "Startup " },
                { PROBED "+up", "Liveness Readiness started " },
                { PROBED "+up+ready", "Liveness Readiness started ready " },
                { PROBED "+up+unhealthy", "Readiness started " },
                { "stopping " PROBED, "" },
                { "stopping " PROBED "+up+ready", "Readiness started ready " },
                { "evicted stopping " PROBED "+up+ready", "Readiness started " },
                { "a:failed+liveness+ready", "" },
                { "i:ok", "ready " },
                { "e:running", "started " },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(scene_done) Scene scene;
                const ContainerState *container;

                scene_init(&scene, c->scene);
                container = scene.pod.containers.items;
                expect_text(
                        c->scene,
                        AT("%s%s%s%s%s",
                           container_wants_probe(&scene.pod, container, PROBE_STARTUP) ? "Startup " : "",
                           container_wants_probe(&scene.pod, container, PROBE_LIVENESS) ? "Liveness " : "",
                           container_wants_probe(&scene.pod, container, PROBE_READINESS) ? "Readiness " : "",
                           container_has_started(container) ? "started " : "",
                           container_is_ready(&scene.pod, container) ? "ready " : ""),
                        c->expected);
        }
}

/* As kubelet 1.34.3 wrote them. Another value would have it restart the containers that it takes over. */
static void test_the_container_hash_is_the_kubelet_s(void **state) {
        assert_int_equal(
                container_hash(&(ContainerSpec){ .name = "main", .image = "localhost/entrypoint:1" }),
                0x26764db8);
        assert_int_equal(
                container_hash(&(ContainerSpec){ .name = "other", .image = "localhost/workload:1" }),
                0x4ebcac7e);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_restart_counts_once_it_has_started),
                cmocka_unit_test(test_phase),
                cmocka_unit_test(test_back_off),
                cmocka_unit_test(test_a_failed_pull_does_not_delay_the_image_that_arrived),
                cmocka_unit_test(test_when_a_pod_has_stopped),
                cmocka_unit_test(test_runs_that_only_the_server_remembers),
                cmocka_unit_test(test_which_probes_run_and_what_they_show),
                cmocka_unit_test(test_the_container_hash_is_the_kubelet_s),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
