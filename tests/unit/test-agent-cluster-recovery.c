/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Assigned pods when the API server is away, the agent has lost its state, or the node is in another
 * cluster. */
#include "base/file.h"
#include "fake-node.h"

static const char *data_file;

static void start_with_web(void) {
        cluster_apply("secrets/db", "data: {password: c2VjcmV0}");
        cluster_add_pod("web",
                        APP(MOUNTS_DATA "envFrom: [{secretRef: {name: db}}]") DATA_VOLUME("emptyDir: {}"));
        start_agent_in_cluster("");
        run_for(2);
        data_file = TEXT("%s/file", container_mount("web/app", "/data"));
        write_file(data_file, "data");
        fake_calls_clear();
}

/* Leaves the runtime and the pods' directories as a kubelet would. */
static void stop_agent_and_lose_its_state(void) {
        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet"), 0);
        assert_int_equal(directory_remove("/run/keelet"), 0);
}

/* Past the second sweep. */
static void expect_untouched(void) {
        run_for(330);
        expect_no_calls();
        expect_running("web/app");
        expect_file(data_file, "data");
}

static void expect_that_only_leaving_removes_the_pod(const char *advice) {
        _cleanup_(problems_done) Problems problems = {};

        expect_untouched();
        assigned_pods_find_problems(agent.assigned, &problems);
        expect_problem(&problems, SEVERITY_ERROR, "", 0, advice);

        expect_json("names", keep_json(assigned_pods_leave_cluster(agent.assigned)), "['default/web']");
        run_for(3);
        expect_nothing_left();
}

static void test_restart_changes_nothing(void) {
        const char *status;

        start_with_web();
        status = json_at(cluster_get("pods/web"), "status");
        restart_agent();
        expect_untouched();
        expect_text("status", json_at(cluster_get("pods/web"), "status"), status);
}

static void test_outage_is_caught_up(void) {
        start_with_web();
        fake_cluster_set_up(false);
        expect_untouched();
        container_exit("web/app", 1);
        run_for(5);
        expect_pod("web", "Running: app=Ready(1)");

        fake_cluster_set_up(true);
        run_for(2);
        expect_text("status", pod_summary(cluster_get("pods/web")), "Running: app=Ready(1)");
}

static void test_pod_that_was_removed_during_an_outage_stops_after_it(void) {
        start_with_web();
        fake_cluster_set_up(false);
        cluster_remove("pods/web");
        restart_agent();
        expect_untouched();

        fake_cluster_set_up(true);
        run_for(3);
        expect_nothing_left();
}

static void test_container_restarts_with_its_secret_after_a_restart_in_an_outage(void) {
        start_with_web();
        fake_cluster_set_up(false);
        restart_agent();
        container_exit("web/app", 1);
        run_for(2);
        expect_pod("web", "Running: app=Ready(1)");
        expect_text("variable", container_variable("web/app", "password"), "secret");
}

static void test_pod_waits_for_the_server_after_a_reboot(void) {
        start_with_web();
        fake_cluster_set_up(false);
        reboot_node();
        start_agent_again();
        run_for(60);
        expect_running("");

        fake_cluster_set_up(true);
        run_for(3);
        expect_running("web/app");
        expect_file(data_file, "data");
}

static void test_pod_of_a_kubelet_is_taken_over_without_admission(void) {
        start_with_web();
        stop_agent_and_lose_its_state();
        cluster_apply("nodes/node1", "spec: {taints: [{key: new, effect: NoExecute}]}");
        start_agent_again();
        expect_untouched();
        expect_pod("web", "Running: app=Ready");
}

static void test_finished_job_does_not_run_again_when_only_the_server_remembers_it(void) {
        cluster_add_pod("job", "restartPolicy: Never, " APP(EXITS(0, 1)));
        start_agent_in_cluster("");
        run_for(5);
        stop_agent_and_lose_its_state();
        fake_container("job/app")->is_removed = true;
        fake_sandbox("job")->is_removed = true;

        start_agent_again();
        run_for(30);
        expect_calls("StartContainer", "job/app");
        expect_text("status", pod_summary(cluster_get("pods/job")), "Succeeded: app=Completed");
}

static void test_unrecorded_pod_is_deleted_only_once_the_server_has_listed(void) {
        start_with_web();
        stop_agent_and_lose_its_state();
        cluster_remove("pods/web");
        fake_cluster_set_up(false);
        start_agent_again();
        expect_untouched();

        fake_cluster_set_up(true);
        run_for(3);
        expect_nothing_left();
}

static void test_start_without_a_kubeconfig_keeps_the_pod(void) {
        start_with_web();
        stop_agent();
        start_agent("");
        expect_that_only_leaving_removes_the_pod("was started without --kubeconfig");
}

static void test_start_without_a_kubeconfig_keeps_an_unrecorded_pod(void) {
        start_with_web();
        stop_agent_and_lose_its_state();
        start_agent("");
        expect_that_only_leaving_removes_the_pod("was started without --kubeconfig");
}

/* With the same UID, the static pod finds a cgroup, like a pod that runs and has only lost its record. */
static void test_static_pod_with_the_name_of_a_leftover_pod_is_scheduled(void) {
        const char *spec = APP(RESOURCES(REQUESTS("cpu: 3"))), *uid;

        cluster_add_pod("web-node1", APP(""));
        start_agent_in_cluster("");
        run_for(2);
        uid = json_at(cluster_get("pods/web-node1"), "metadata.uid");
        stop_agent();
        start_agent("");
        apply_pod("first", spec);

        apply_file("web", pod_manifest("web", TEXT("uid: '%s'", uid), spec));
        (void) keep_json(assigned_pods_leave_cluster(agent.assigned));
        run_for(5);
        expect_running("first/app");
        expect_field("web", "status.reason", "OutOfcpu");

        remove_file("first");
        expect_running("web/app");
}

static void test_another_cluster_does_not_delete_the_pod(void) {
        start_with_web();
        stop_agent();
        fake_cluster_replace("https://second.example");
        start_agent_again();
        expect_that_only_leaving_removes_the_pod("another node name or cluster");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_restart_changes_nothing),
                AGENT_TEST(test_outage_is_caught_up),
                AGENT_TEST(test_pod_that_was_removed_during_an_outage_stops_after_it),
                AGENT_TEST(test_container_restarts_with_its_secret_after_a_restart_in_an_outage),
                AGENT_TEST(test_pod_waits_for_the_server_after_a_reboot),
                AGENT_TEST(test_pod_of_a_kubelet_is_taken_over_without_admission),
                AGENT_TEST(test_finished_job_does_not_run_again_when_only_the_server_remembers_it),
                AGENT_TEST(test_unrecorded_pod_is_deleted_only_once_the_server_has_listed),
                AGENT_TEST(test_start_without_a_kubeconfig_keeps_the_pod),
                AGENT_TEST(test_start_without_a_kubeconfig_keeps_an_unrecorded_pod),
                AGENT_TEST(test_static_pod_with_the_name_of_a_leftover_pod_is_scheduled),
                AGENT_TEST(test_another_cluster_does_not_delete_the_pod),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
