/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What follows when a container or a sandbox ends. */
#include "fake-node.h"

static void test_each_policy_with_each_exit(void) {
        static const struct {
                const char *name, *policy;
                int code;
                const char *summary;
        } cases[] = {
                { "always-0", "Always", 0, "Running: app=Ready(1)" },
                { "always-1", "Always", 1, "Running: app=Ready(1)" },
                { "on-failure-0", "OnFailure", 0, "Succeeded: app=Completed" },
                { "on-failure-1", "OnFailure", 1, "Running: app=Ready(1)" },
                { "never-0", "Never", 0, "Succeeded: app=Completed" },
                { "never-1", "Never", 1, "Failed: app=Error" },
        };

        start_agent("");
        FOREACH_ITEM(c, CASES(cases)) {
                apply_pod(c->name, TEXT("restartPolicy: %s, " APP(), c->policy));
                container_exit(TEXT("%s/app", c->name), c->code);
                run_for(1);
                expect_pod(c->name, c->summary);
        }
}

static void test_back_off_doubles_to_five_minutes(void) {
        start_agent("");
        apply_pod("web", APP(EXITS(1, 0)));
        run_for(920);

        expect_text("starts", fake_call_times("StartContainer"), "0 0 10 30 70 150 310 610 910");
        expect_pod("web", "Running: app=CrashLoopBackOff(8)");
        expect_contains(json_at(get_pod("web"), "status.containerStatuses.app.state.waiting.message"),
                        "back-off 5m0s");
        expect_contains(event_message("web", "BackOff"), "Back-off restarting failed container app");
}

static void test_back_off_stops_at_the_configured_period(void) {
        start_agent("crashLoopBackOff: {maxContainerRestartPeriod: 15s}");
        apply_pod("web", APP(EXITS(1, 0)));
        run_for(60);
        expect_text("starts", fake_call_times("StartContainer"), "0 0 10 25 40 55");
}

static void test_long_run_resets_the_back_off(void) {
        start_agent("");
        apply_pod("web", APP());
        container_exit("web/app", 1);
        run_for(1);
        container_exit("web/app", 1);
        run_for(1);
        expect_pod("web", "Running: app=CrashLoopBackOff(1)");

        run_for(620);
        container_exit("web/app", 1);
        run_for(1);
        expect_pod("web", "Running: app=Ready(3)");
}

static void test_only_the_last_two_runs_are_kept(void) {
        const char *logs;

        start_agent("");
        apply_pod("web", APP(EXITS(1, 0)));
        run_for(40);

        logs = fake_sandbox("web")->config->log_directory;
        expect_text("containers", fake_container_names(), "web/app web/app");
        assert_false(file_exists(TEXT("%s/app/1.log", logs)));
        assert_true(file_exists(TEXT("%s/app/2.log", logs)));
        assert_true(file_exists(TEXT("%s/app/3.log", logs)));
}

static void test_termination_message_comes_from_the_file_or_the_log(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, " CONTAINERS(NAMED("a", "") NAMED(
                                 "b", "terminationMessagePolicy: FallbackToLogsOnError")));
        write_file(container_mount("job/a", "/dev/termination-log"), "out of ideas");
        container_exit("job/a", 3);
        container_exit("job/b", 1);
        run_for(1);

        expect_field("job", "status.containerStatuses.a.state.terminated.exitCode", "3");
        expect_field("job", "status.containerStatuses.a.state.terminated.message", "out of ideas");
        expect_field("job", "status.containerStatuses.b.state.terminated.message", "last line of the log\n");
}

static void test_oom_kill_that_the_runtime_missed_is_reported(void) {
        start_agent("");
        apply_pod("web", APP(RESOURCES(LIMITS("memory: 64Mi"))));
        container_oom_kill("web/app");
        run_for(1);

        expect_field("web", "status.containerStatuses.app.lastState.terminated.reason", "OOMKilled");
        expect_contains(json_at(get_pod("web"), "status.containerStatuses.app.lastState.terminated.message"),
                        "The kernel killed it at the");
}

static void test_pod_starts_over_when_its_sandbox_dies(void) {
        start_agent("");
        apply_pod("web", INIT_CONTAINERS(NAMED("init", EXITS(0, 0))) APP());
        fake_calls_clear();
        sandbox_die("web");
        run_for(2);

        expect_call_order("StopContainer web/app", "StopPodSandbox", "RunPodSandbox",
                          "StartContainer web/init", "StartContainer web/app");
        expect_pod("web", "Running: init=Completed(1) app=Ready(1)");
}

static void test_pod_that_never_restarts_ends_with_its_sandbox(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, terminationGracePeriodSeconds: 2, " APP(IGNORES_SIGTERM));
        sandbox_die("job");
        run_for(30);
        expect_pod("job", "Failed: app=Error");
        expect_calls("RunPodSandbox", "job");
}

static void test_active_deadline_fails_the_pod_for_good(void) {
        start_agent("");
        apply_pod("job", "activeDeadlineSeconds: 60, " APP());
        run_for(58);
        expect_pod("job", "Running: app=Ready");
        run_for(3);
        expect_pod("job", "Failed/DeadlineExceeded: app=Completed");

        restart_agent();
        expect_pod("job", "Failed/DeadlineExceeded: app=Completed");
        expect_running("");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_each_policy_with_each_exit),
                AGENT_TEST(test_back_off_doubles_to_five_minutes),
                AGENT_TEST(test_back_off_stops_at_the_configured_period),
                AGENT_TEST(test_long_run_resets_the_back_off),
                AGENT_TEST(test_only_the_last_two_runs_are_kept),
                AGENT_TEST(test_termination_message_comes_from_the_file_or_the_log),
                AGENT_TEST(test_oom_kill_that_the_runtime_missed_is_reported),
                AGENT_TEST(test_pod_starts_over_when_its_sandbox_dies),
                AGENT_TEST(test_pod_that_never_restarts_ends_with_its_sandbox),
                AGENT_TEST(test_active_deadline_fails_the_pod_for_good),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
