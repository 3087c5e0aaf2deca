/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deleting a static pod. */
#include "fake-node.h"

static void test_nothing_is_left_of_a_deleted_pod(void) {
        start_agent("");
        apply_pod("web", APP_WITH_DATA);
        assert_string_not_equal(find_leftovers(), "");
        remove_file("web");

        expect_call_order("StopContainer web/app:30", "StopPodSandbox web", "RemovePodSandbox web");
        expect_pod("web", NULL);
        expect_nothing_left();
}

static void test_container_that_ignores_sigterm_gets_its_grace_period(void) {
        start_agent("");
        apply_pod("web", "terminationGracePeriodSeconds: 20, " APP(IGNORES_SIGTERM));
        remove_file("web");
        run_for(18);
        expect_running("web/app");
        assert_non_null(json_at(get_pod("web"), "metadata.deletionTimestamp"));

        run_for(3);
        expect_nothing_left();
}

static void test_sidecars_stop_last_and_in_reverse_order(void) {
        start_agent("");
        apply_pod("web", INIT_CONTAINERS(SIDECAR("first", "") SIDECAR("second", ""))
                                 APP("lifecycle: {preStop: {sleep: {seconds: 10}}}"));
        remove_file("web");
        expect_running("web/first web/second web/app");
        run_for(10);
        expect_calls("StopContainer", "web/app:20 web/second:20 web/first:20");
}

static void test_file_that_is_saved_by_removal_keeps_its_pod(void) {
        start_agent("");
        apply_pod("web", APP());
        fake_calls_clear();

        assert_int_equal(unlink(MANIFESTS "/web.yaml"), 0);
        run_for(0.5);
        apply_pod("web", APP());
        run_for(5);
        expect_no_calls();
}

static void test_new_pod_waits_for_the_old_one_of_its_name(void) {
        start_agent("");
        apply_pod("web", APP(IGNORES_SIGTERM));
        remove_file("web");
        fake_calls_clear();
        apply_pod("web", APP());
        run_for(20);
        expect_calls("RunPodSandbox", "");

        run_for(15);
        expect_call_order("RemovePodSandbox web", "RunPodSandbox web");
        expect_pod("web", "Running: app=Ready");
}

static void test_finished_pod_keeps_its_status_and_log_until_it_is_deleted(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, " APP(EXITS(0, 1)));
        run_for(400);
        expect_pod("job", "Succeeded: app=Completed");
        assert_true(file_exists(TEXT("%s/app/0.log", fake_sandbox("job")->config->log_directory)));
        expect_text("its cgroup", pod_cgroup_value("job", "memory.max"), NULL);

        remove_file("job");
        expect_nothing_left();
}

static void test_deletion_goes_on_after_a_restart_of_the_agent(void) {
        start_agent("");
        apply_pod("web", APP(IGNORES_SIGTERM));
        remove_file("web");
        restart_agent();
        expect_running("web/app");
        run_for(35);
        expect_nothing_left();
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_nothing_is_left_of_a_deleted_pod),
                AGENT_TEST(test_container_that_ignores_sigterm_gets_its_grace_period),
                AGENT_TEST(test_sidecars_stop_last_and_in_reverse_order),
                AGENT_TEST(test_file_that_is_saved_by_removal_keeps_its_pod),
                AGENT_TEST(test_new_pod_waits_for_the_old_one_of_its_name),
                AGENT_TEST(test_finished_pod_keeps_its_status_and_log_until_it_is_deleted),
                AGENT_TEST(test_deletion_goes_on_after_a_restart_of_the_agent),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
