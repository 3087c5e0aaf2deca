/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A runtime that is away, fails, hangs or loses its answers. */
#include "fake-node.h"

/* Longer than the longest timeout of a call, which is the one for the progress of a pull. */
#define RECOVERY_SECONDS 400

static const Fault faults[] = { FAULT_ERROR, FAULT_HANG, FAULT_LOST_ANSWER };

static void test_pod_starts_once_whichever_call_fails(void) {
        static const char *const methods[] = {
                "ListContainers", "ListPodSandbox",  "RunPodSandbox",  "PodSandboxStatus", "PullImage",
                "ImageStatus",    "CreateContainer", "StartContainer", "ContainerStatus",
        };

        start_agent("");
        FOREACH_ITEM(method, CASES(methods))
                FOREACH_ITEM(fault, CASES(faults)) {
                        const char *label = TEXT("fault %i of %s", *fault, *method);

                        fake_runtime_inject(*method, *fault, 1);
                        apply_pod("web", APP("imagePullPolicy: Always"));
                        for (int i = 0;
                             i < RECOVERY_SECONDS / 10 &&
                             !streq(json_at(get_pod("web"), "status.conditions.Ready.status"), "True");
                             i++)
                                run_for(10);

                        expect_text(label, json_at(get_pod("web"), "status.conditions.Ready.status"),
                                    "True");
                        expect_text(label, fake_sandbox_names(), "web");
                        expect_text(label, fake_running_names(), "web/app");
                        remove_file("web");
                        expect_text(label, find_leftovers(), "");
                }
}

static void test_pod_is_removed_whichever_call_fails(void) {
        static const char *const methods[] = { "StopContainer", "StopPodSandbox", "RemovePodSandbox" };

        start_agent("runtimeRequestTimeout: 10s");
        FOREACH_ITEM(method, CASES(methods))
                FOREACH_ITEM(fault, CASES(faults)) {
                        apply_pod("web", APP_WITH_DATA);
                        fake_runtime_inject(*method, *fault, 1);
                        remove_file("web");
                        run_for(60);
                        expect_text(TEXT("fault %i of %s", *fault, *method), find_leftovers(), "");
                }
}

static void test_job_does_not_run_twice_when_the_answer_to_its_start_is_lost(void) {
        start_agent("");
        fake_runtime_inject("StartContainer", FAULT_LOST_ANSWER, 1);
        apply_pod("job", "restartPolicy: Never, " APP(EXITS(0, 1)));
        run_for(RECOVERY_SECONDS);
        expect_pod("job", "Succeeded: app=Completed");
        expect_calls("StartContainer", "job/app");
}

static void test_outage_changes_nothing(void) {
        start_agent("");
        apply_pod("web", APP());
        fake_calls_clear();

        fake_runtime_set_up(false);
        run_for(330);
        expect_pod("web", "Running: app=Ready");
        fake_runtime_set_up(true);
        run_for(30);
        expect_pod("web", "Running: app=Ready");
        expect_no_calls();
}

static void test_changes_during_an_outage_are_caught_up(void) {
        start_agent("");
        apply_pod("web", APP());
        apply_pod("gone", APP_WITH_DATA);
        fake_runtime_set_up(false);

        container_exit("web/app", 1);
        remove_file("gone");
        apply_pod("new", APP());
        run_for(10);
        expect_field("web", "status.conditions.Ready.status", "False");
        expect_contains(json_at(get_pod("new"), "status.message"), "connection refused");
        assert_true(file_exists(container_mount("gone/app", "/data")));

        fake_runtime_set_up(true);
        run_for(30);
        expect_pod("web", "Running: app=Ready(1)");
        expect_pod("new", "Running: app=Ready");
        expect_text("sandboxes", fake_sandbox_names(), "web new");
}

static void test_volumes_stay_while_a_container_cannot_be_stopped(void) {
        start_agent("");
        apply_pod("web", APP_WITH_DATA);
        fake_runtime_inject("StopContainer", FAULT_ERROR, 1000);
        remove_file("web");
        run_for(20);
        expect_running("web/app");
        assert_true(file_exists(container_mount("web/app", "/data")));

        fake_runtime_inject("StopContainer", FAULT_NONE, 0);
        run_for(30);
        expect_nothing_left();
}

static void test_container_that_was_removed_by_others_is_replaced(void) {
        start_agent("");
        apply_pod("web", APP());
        container_exit("web/app", 0);
        fake_container("web/app")->is_removed = true;
        run_for(5);

        expect_pod("web", "Running: app=Ready(1)");
        expect_field("web", "status.containerStatuses.app.lastState.terminated.reason",
                     "ContainerStatusUnknown");
}

static void expect_exit_to_be_reported_as_lost(void) {
        run_for(5);
        expect_pod("job", "Running: app=Running");
        run_for(30);
        expect_pod("job", "Failed: app=ContainerStatusUnknown");
}

static void test_exit_that_the_runtime_missed_is_reported(void) {
        start_agent("");
        apply_pod("job", APP("") "restartPolicy: Never");
        container_exit_unnoticed("job/app");
        expect_exit_to_be_reported_as_lost();
}

static void test_exit_is_reported_although_the_process_was_never_watched(void) {
        start_agent("");
        apply_pod("job", APP("") "restartPolicy: Never");
        stop_agent();
        container_exit_unnoticed("job/app");
        start_agent_again();
        expect_exit_to_be_reported_as_lost();
}

static const char *node_readiness(void) {
        return json_at(cluster_get("nodes/" FAKE_NODE_NAME), "status.conditions.Ready.status");
}

static void test_hung_runtime_makes_an_idle_node_not_ready(void) {
        cluster_add_pod("web", APP());
        start_agent_in_cluster("");
        run_for(10);
        fake_calls_clear();
        run_for(100);
        assert_in_range(fake_call_count("Status"), 9, 11);

        fake_runtime_set_hung(true);
        run_for(29);
        expect_text("Ready", node_readiness(), "True");
        run_for(12);
        assert_true(agent.runtime->is_hung);
        expect_text("Ready", node_readiness(), "False");

        fake_runtime_set_hung(false);
        run_for(40);
        expect_text("Ready", node_readiness(), "True");
        expect_no_calls();
}

static void test_runtime_that_hangs_only_on_lists_makes_the_node_not_ready(void) {
        cluster_add_pod("web", APP());
        start_agent_in_cluster("");
        run_for(10);
        fake_calls_clear();

        fake_runtime_inject("ListContainers", FAULT_HANG, UINT_MAX);
        run_for(150);
        expect_text("Ready", node_readiness(), "True");
        run_for(60);
        expect_contains(json_at(cluster_get("nodes/" FAKE_NODE_NAME), "status.conditions.Ready.message"),
                        "has not listed its containers");
        expect_text("Ready", node_readiness(), "False");

        fake_runtime_inject("ListContainers", FAULT_NONE, 0);
        run_for(140);
        expect_text("Ready", node_readiness(), "True");
        expect_no_calls();
}

static void test_standalone_node_does_not_poll_the_runtime(void) {
        start_agent("");
        fake_calls_clear();
        run_for(100);
        expect_int("calls of Status", fake_call_count("Status"), 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_exit_that_the_runtime_missed_is_reported),
                AGENT_TEST(test_exit_is_reported_although_the_process_was_never_watched),
                AGENT_TEST(test_pod_starts_once_whichever_call_fails),
                AGENT_TEST(test_pod_is_removed_whichever_call_fails),
                AGENT_TEST(test_job_does_not_run_twice_when_the_answer_to_its_start_is_lost),
                AGENT_TEST(test_outage_changes_nothing),
                AGENT_TEST(test_hung_runtime_makes_an_idle_node_not_ready),
                AGENT_TEST(test_runtime_that_hangs_only_on_lists_makes_the_node_not_ready),
                AGENT_TEST(test_standalone_node_does_not_poll_the_runtime),
                AGENT_TEST(test_changes_during_an_outage_are_caught_up),
                AGENT_TEST(test_volumes_stay_while_a_container_cannot_be_stopped),
                AGENT_TEST(test_container_that_was_removed_by_others_is_replaced),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
