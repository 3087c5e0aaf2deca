/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A new agent finds the pods that an earlier one left, with their records. */
#include "fake-node.h"

static void test_restart_changes_no_process_and_no_status(void) {
        const char *status;

        start_agent("");
        apply_pod("web", INIT_CONTAINERS(NAMED("init", EXITS(0, 0)) SIDECAR("proxy", "")) APP_WITH_DATA);
        container_exit("web/app", 1);
        run_for(30);
        status = json_at(get_pod("web"), "status.containerStatuses");
        fake_calls_clear();

        restart_agent();
        run_for(330);
        expect_no_calls();
        expect_pod("web", "Running: init=Completed proxy=Ready app=Ready(1)");
        expect_field("web", "status.containerStatuses", status);
}

static void test_readiness_outlasts_a_restart(void) {
        write_file("/ready", "");
        start_agent("");
        apply_pod("web", APP("readinessProbe: {initialDelaySeconds: 5, " EXEC("test, /ready") "}"));
        run_for(10);

        fake_runtime_inject("ExecSync", FAULT_HANG, 100);
        restart_agent();
        expect_pod("web", "Running: app=Ready");
}

static void test_back_off_outlasts_a_restart(void) {
        start_agent("");
        apply_pod("web", APP(EXITS(1, 0)));
        run_for(35);
        restart_agent();
        run_for(40);
        expect_text("starts", fake_call_times("StartContainer"), "0 0 10 30 70");
}

static void test_what_happened_meanwhile_is_caught_up(void) {
        start_agent("");
        apply_pod("web", APP());
        apply_pod("job", "restartPolicy: Never, " APP());
        apply_pod("gone", APP());
        stop_agent();

        container_exit("web/app", 1);
        container_exit("job/app", 0);
        remove_file("gone");
        apply_pod("new", APP());
        start_agent_again();
        run_for(2);

        expect_pod("web", "Running: app=Ready(1)");
        expect_pod("job", "Succeeded: app=Completed");
        expect_pod("new", "Running: app=Ready");
        expect_text("sandboxes", fake_sandbox_names(), "web job new");
}

static void test_running_pod_is_not_admitted_again(void) {
        start_agent("");
        apply_pod("web", APP(RESOURCES(REQUESTS("cpu: 3"))));
        stop_agent();
        fake_calls_clear();

        start_agent("systemReserved: {cpu: '2'}");
        run_for(10);
        expect_pod("web", "Running: app=Ready");
        expect_no_calls();
}

static void test_reboot_starts_pods_over_and_keeps_their_data(void) {
        start_agent("");
        apply_pod("web", INIT_CONTAINERS(NAMED("init", EXITS(0, 0))) APP_WITH_DATA);
        apply_pod("job", "restartPolicy: Never, " APP(EXITS(0, 0)));
        write_file(TEXT("%s/file", container_mount("web/app", "/data")), "data");

        reboot_node();
        fake_calls_clear();
        start_agent_again();
        expect_calls("StartContainer", "web/init web/app");
        expect_pod("job", "Succeeded: app=Completed");
        expect_file(TEXT("%s/file", container_mount("web/app", "/data")), "data");
}

static void test_restart_in_the_middle_of_a_start_makes_nothing_twice(void) {
        static const char *const methods[] = { "RunPodSandbox", "PullImage", "CreateContainer",
                                               "StartContainer" };

        start_agent("");
        FOREACH_ITEM(method, CASES(methods)) {
                fake_runtime_inject(*method, FAULT_LOST_ANSWER, 1);
                apply_pod("web", APP("imagePullPolicy: Always"));
                restart_agent();
                run_for(5);

                expect_text(*method, pod_summary(get_pod("web")), "Running: app=Ready");
                expect_text(*method, fake_sandbox_names(), "web");
                expect_text(*method, fake_container_names(), "web/app");
                remove_file("web");
        }
}

static void test_pod_is_unknown_until_the_runtime_answers(void) {
        start_agent("");
        apply_pod("web", APP());
        fake_calls_clear();
        fake_runtime_set_up(false);
        restart_agent();
        expect_pod("web", "Unknown");

        fake_runtime_set_up(true);
        run_for(10);
        expect_pod("web", "Running: app=Ready");
        expect_no_calls();
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_restart_changes_no_process_and_no_status),
                AGENT_TEST(test_readiness_outlasts_a_restart),
                AGENT_TEST(test_back_off_outlasts_a_restart),
                AGENT_TEST(test_what_happened_meanwhile_is_caught_up),
                AGENT_TEST(test_running_pod_is_not_admitted_again),
                AGENT_TEST(test_reboot_starts_pods_over_and_keeps_their_data),
                AGENT_TEST(test_restart_in_the_middle_of_a_start_makes_nothing_twice),
                AGENT_TEST(test_pod_is_unknown_until_the_runtime_answers),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
