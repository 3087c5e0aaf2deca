/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Probes and lifecycle hooks. */
#include "fake-node.h"

#define PROBE(kind, fields) kind "Probe: {periodSeconds: 10, " fields "}, "
#define HOOK(kind, handler) "lifecycle: {" kind ": {" handler "}}, "

static void test_readiness_follows_the_probe(void) {
        start_agent("");
        apply_pod("web", APP(PROBE("readiness", EXEC("test, /ready"))));
        expect_pod("web", "Running: app=Running");
        expect_field("web", "status.conditions.Ready.message", "containers with unready status: [app]");

        write_file("/ready", "");
        run_for(1);
        expect_pod("web", "Running: app=Ready");

        assert_int_equal(unlink("/ready"), 0);
        run_for(22);
        expect_pod("web", "Running: app=Ready");
        run_for(10);
        expect_pod("web", "Running: app=Running");
        expect_contains(event_message("web", "Unhealthy"), "Readiness probe failed");
        expect_calls("StopContainer", "");
}

static void test_liveness_failure_restarts_with_the_grace_of_the_probe(void) {
        start_agent("");
        apply_pod("web",
                  APP(IGNORES_SIGTERM PROBE("liveness", EXEC("fail") "terminationGracePeriodSeconds: 5")));
        run_for(28);
        expect_calls("StopContainer", "");
        run_for(9);
        expect_calls("StopContainer", "web/app:5");
        expect_pod("web", "Running: app=Ready(1)");
        expect_contains(event_message("web", "Killing"), "failed liveness probe");
}

static void test_startup_probe_holds_back_the_others(void) {
        start_agent("");
        apply_pod("web", APP(PROBE("startup", EXEC("test, /up") "failureThreshold: 30")
                                     PROBE("liveness", EXEC("fail"))));
        run_for(100);
        expect_field("web", "status.containerStatuses.app.started", "false");
        expect_text("liveness probes", fake_call_times("ExecSync web/app:fail"), "");

        write_file("/up", "");
        run_for(11);
        expect_pod("web", "Running: app=Ready");
        expect_call_order("ExecSync web/app:fail");
}

static void test_failed_startup_probe_ends_a_pod_that_never_restarts(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, " APP(IGNORES_SIGTERM PROBE("startup", EXEC("fail"))));
        run_for(90);
        expect_pod("job", "Failed: app=Error");
}

static void test_probe_that_times_out_fails(void) {
        start_agent("");
        apply_pod("web",
                  APP(PROBE("liveness", EXEC("sleep, '5'") "timeoutSeconds: 1, failureThreshold: 1")));
        run_for(15);
        expect_contains(event_message("web", "Unhealthy"), "command timed out");
        expect_pod("web", "Running: app=Ready(1)");
}

static void test_probes_count_for_nothing_while_the_runtime_is_away(void) {
        start_agent("");
        apply_pod("web", APP(PROBE("liveness", EXEC("pass") "failureThreshold: 1")));
        fake_runtime_set_up(false);
        run_for(60);
        fake_runtime_set_up(true);
        run_for(60);
        expect_pod("web", "Running: app=Ready");
        expect_calls("StopContainer", "");
        expect_call_order("ExecSync");
}

static void test_secret_in_the_output_of_a_probe_is_redacted(void) {
        start_agent("");
        apply_file("secret", POLICY("v1", "Secret", "db", "stringData: {password: correct-horse}"));
        apply_pod("web", APP("envFrom: [{secretRef: {name: db}}], " PROBE("readiness", EXEC("fail"))));
        run_for(25);

        expect_text("variable", container_variable("web/app", "password"), "correct-horse");
        expect_contains(event_message("web", "Unhealthy"), "[redacted]");
        assert_null(strstr(event_message("web", "Unhealthy"), "correct-horse"));
        assert_null(strstr(agent_log(), "correct-horse"));
}

static void test_failed_post_start_hook_stops_the_container(void) {
        start_agent("");
        apply_pod("web", APP(HOOK("postStart", EXEC("fail"))));
        run_for(5);
        expect_call_order("StartContainer", "ExecSync", "StopContainer");
        expect_text("event", event_message("web", "FailedPostStartHook"), "PostStartHook failed");
        expect_running("");
}

static void test_post_start_hook_runs_again_only_if_it_was_cut_short(void) {
        start_agent("");
        apply_pod("web", APP(HOOK("postStart", EXEC("sleep, '5'"))));
        restart_agent();
        run_for(5);
        expect_pod("web", "Running: app=Ready");

        restart_agent();
        expect_calls("ExecSync", "web/app:sleep web/app:sleep");
}

static void test_pre_stop_hook_shares_the_grace_period(void) {
        start_agent("");
        apply_pod("web", APP(HOOK("preStop", "sleep: {seconds: 10}")));
        remove_file("web");
        run_for(8);
        expect_running("web/app");
        run_for(2);
        expect_calls("StopContainer", "web/app:20");
}

static void test_pre_stop_hook_that_hangs_leaves_two_seconds(void) {
        start_agent("");
        apply_pod("web", APP(HOOK("preStop", EXEC("sleep, '3600'"))));
        remove_file("web");
        run_for(31);
        expect_calls("StopContainer", "web/app:2");
        expect_nothing_left();
}

static void test_failed_pre_stop_hook_only_warns(void) {
        start_agent("");
        apply_pod("web", APP(HOOK("preStop", EXEC("fail"))));
        remove_file("web");
        expect_text("event", event_message("web", "FailedPreStopHook"), "PreStopHook failed");
        expect_nothing_left();
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_readiness_follows_the_probe),
                AGENT_TEST(test_liveness_failure_restarts_with_the_grace_of_the_probe),
                AGENT_TEST(test_startup_probe_holds_back_the_others),
                AGENT_TEST(test_failed_startup_probe_ends_a_pod_that_never_restarts),
                AGENT_TEST(test_probe_that_times_out_fails),
                AGENT_TEST(test_probes_count_for_nothing_while_the_runtime_is_away),
                AGENT_TEST(test_secret_in_the_output_of_a_probe_is_redacted),
                AGENT_TEST(test_failed_post_start_hook_stops_the_container),
                AGENT_TEST(test_post_start_hook_runs_again_only_if_it_was_cut_short),
                AGENT_TEST(test_pre_stop_hook_shares_the_grace_period),
                AGENT_TEST(test_pre_stop_hook_that_hangs_leaves_two_seconds),
                AGENT_TEST(test_failed_pre_stop_hook_only_warns),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
