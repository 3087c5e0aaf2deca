/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deployments, ReplicaSets and DaemonSets without a cluster. */
#include "base/file.h"
#include "workload-scene.h"

#define WEB (&(const Metadata){ "web", "default" })

static void start_with_web(const char *fields) {
        set_ready(1, true);
        start_agent("");
        apply_workload(KIND_DEPLOYMENT, "web", fields, APP_VERSION(1));
        fake_calls_clear();
}

/* Lets time pass, and checks all along how many pods are ready and how many exist. */
static void run_within_bounds(int seconds, int least_ready, int most) {
        for (int i = 0; i < 10 * seconds; i++) {
                const json_t *web = get_object(KIND_DEPLOYMENT, "web");

                assert_in_range(json_get_integer(json_object_get(web, "status"), "readyReplicas"),
                                least_ready, most);
                assert_in_range(json_get_integer(json_object_get(web, "status"), "replicas"), least_ready,
                                most);
                run_for(0.1);
        }
}

static void test_pods_have_the_names_labels_and_owner_of_a_cluster(void) {
        const char *name, *hash;

        start_with_web("replicas: 2");
        expect_versions("web", "1 1");
        name = pod_name_at("web", 0);
        hash = json_at(get_pod(name), "metadata.labels.pod-template-hash");

        expect_int("the name's length", (int64_t) strlen(startswith(name, TEXT("web-%s-", hash))), 5);
        expect_field(name, "metadata.labels.app", "web");
        expect_field(name, "metadata.ownerReferences.0.name", TEXT("web-%s", hash));
        expect_object(KIND_REPLICA_SET, TEXT("web-%s", hash), "status.readyReplicas", "2");
        expect_object(KIND_DEPLOYMENT, "web", "status.conditions.Available.status", "True");

        restart_agent();
        run_for(5);
        expect_calls("RunPodSandbox", "");
        expect_calls("StopContainer", "");
        expect_field(name, "metadata.ownerReferences.0.name", TEXT("web-%s", hash));
}

static void test_scaling_keeps_the_oldest_pods(void) {
        const char *first;

        start_with_web("");
        first = pod_name_at("web", 0);
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 3", APP_VERSION(1));
        expect_versions("web", "1 1 1");
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 1", APP_VERSION(1));
        expect_versions("web", "1");
        expect_text("the pod that stays", pod_name_at("web", 0), first);
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 0", APP_VERSION(1));
        expect_nothing_left();
}

static void test_rolling_update_stays_within_its_bounds(void) {
        start_with_web("replicas: 4");
        set_ready(2, true);
        write_file(MANIFESTS "/web.yaml",
                   workload_text(KIND_DEPLOYMENT, "web", "replicas: 4", APP_VERSION(2)));
        run_within_bounds(20, 3, 5);
        expect_versions("web", "2 2 2 2");
        expect_object(KIND_DEPLOYMENT, "web", "status.conditions.Progressing.reason",
                      "NewReplicaSetAvailable");
}

static void test_min_ready_seconds_hold_the_old_pod(void) {
        start_with_web("");
        set_ready(2, true);
        run_for(30);
        apply_workload(KIND_DEPLOYMENT, "web", "minReadySeconds: 20", APP_VERSION(2));
        run_for(10);
        expect_versions("web", "1 2");
        run_for(12);
        expect_versions("web", "2");
}

static void test_failing_version_leaves_the_old_one_through_a_reboot_and_a_drain(void) {
        start_with_web("replicas: 2");
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 2, progressDeadlineSeconds: 30", APP_VERSION(2));
        run_within_bounds(35, 2, 3);
        expect_versions("web", "1 1 2=Running");
        expect_object(KIND_DEPLOYMENT, "web", "status.conditions.Progressing.reason",
                      "ProgressDeadlineExceeded");

        reboot_node();
        start_agent_again();
        run_for(15);
        expect_object(KIND_DEPLOYMENT, "web", "status.readyReplicas", "2");

        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_DRAINED), 0);
        run_for(10);
        expect_running("");
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_NONE), 0);
        run_for(10);
        expect_object(KIND_DEPLOYMENT, "web", "status.readyReplicas", "2");
        expect_object(KIND_DEPLOYMENT, "web", "status.updatedReplicas", "1");

        set_ready(3, true);
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 2", APP_VERSION(3));
        run_within_bounds(10, 2, 3);
        expect_versions("web", "3 3");
}

static void test_scaling_during_a_failing_rollout_adds_old_pods(void) {
        start_with_web("replicas: 2");
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 2", APP_VERSION(2));
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 8", APP_VERSION(2));
        run_for(5);
        expect_object(KIND_DEPLOYMENT, "web", "status.readyReplicas", "6");
        expect_object(KIND_DEPLOYMENT, "web", "status.replicas", "10");
}

static void test_undo_keeps_the_old_pods_until_the_file_changes(void) {
        const char *old;
        Error error;

        start_with_web("");
        old = pod_name_at("web", 0);
        assert_int_equal(standalone_undo_workload(agent.standalone, KIND_DEPLOYMENT, WEB, 0, &error),
                         -ENOENT);
        apply_workload(KIND_DEPLOYMENT, "web", "", APP_VERSION(2));
        assert_int_equal(standalone_undo_workload(agent.standalone, KIND_DEPLOYMENT, WEB, 0, &error), 0);
        restart_agent();
        run_for(5);

        expect_versions("web", "1");
        expect_text("the pod", pod_name_at("web", 0), old);
        expect_object(KIND_DEPLOYMENT, "web", "spec.template.spec.containers.0.image", "app:1");
        expect_contains(node_problems(), "Deployment/web was rolled back");

        set_ready(3, true);
        apply_workload(KIND_DEPLOYMENT, "web", "", APP_VERSION(3));
        expect_versions("web", "3");
        expect_text("problems", node_problems(), "");
}

static void test_restart_replaces_the_pods_once(void) {
        const char *old, *new;
        Error error;

        start_with_web("");
        old = pod_name_at("web", 0);
        assert_int_equal(standalone_restart_workload(agent.standalone, KIND_DEPLOYMENT, WEB, &error), 0);
        run_within_bounds(5, 1, 2);
        expect_versions("web", "1");
        new = pod_name_at("web", 0);
        assert_string_not_equal(old, new);

        apply_workload(KIND_DEPLOYMENT, "web", "revisionHistoryLimit: 5", APP_VERSION(1));
        restart_agent();
        run_for(5);
        expect_text("the pod", pod_name_at("web", 0), new);
}

static void test_history_is_bounded(void) {
        json_t *history;
        Error error;

        start_with_web("");
        for (int i = 0; i < 4; i++)
                apply_workload(KIND_DEPLOYMENT, "web", "revisionHistoryLimit: 2",
                               TEXT("hostname: h%i, " APP_VERSION(1), i));
        run_for(5);
        assert_int_equal(
                standalone_workload_history(agent.standalone, KIND_DEPLOYMENT, WEB, &history, &error), 0);
        expect_int("revisions", (int64_t) json_array_size(keep_json(history)), 3);
        expect_text("the last", json_at(history, "2.revision"), "5");
}

static void test_paused_deployment_only_scales(void) {
        start_with_web("");
        set_ready(2, true);
        apply_workload(KIND_DEPLOYMENT, "web", "paused: true, replicas: 2", APP_VERSION(2));
        expect_versions("web", "1 1");
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 2", APP_VERSION(2));
        run_for(10);
        expect_versions("web", "2 2");
}

static void test_recreate_stops_the_old_pod_only_once_the_image_is_there(void) {
        const char *old;

        start_with_web("strategy: {type: Recreate}");
        old = pod_name_at("web", 0);
        fake_registry_set("app:2", false);
        set_ready(2, true);
        apply_workload(KIND_DEPLOYMENT, "web", "strategy: {type: Recreate}", APP_VERSION(2));
        run_for(30);
        expect_versions("web", "1");
        expect_contains(json_at(get_pod(old), "status.message"), "The last good version runs on");

        fake_registry_set("app:2", true);
        run_for(120);
        expect_versions("web", "2");
        expect_call_order(TEXT("StopPodSandbox %s", old), "RunPodSandbox web-");
}

static void test_renamed_or_broken_file_disturbs_nothing_and_removal_ends_all(void) {
        start_with_web("");
        assert_int_equal(rename(MANIFESTS "/web.yaml", MANIFESTS "/other.yaml"), 0);
        run_for(5);
        expect_text(
                "the pod's file",
                json_get_string(json_object_get(json_object_get(get_pod(pod_name_at("web", 0)), "metadata"),
                                                "annotations"),
                                ANNOTATION_FILE),
                MANIFESTS "/other.yaml");

        stop_agent();
        write_file(MANIFESTS "/other.yaml", "kind: [");
        assert_int_equal(directory_remove("/var/lib/keelet/last-good"), 0);
        start_agent_again();
        run_for(5);
        expect_calls("StopContainer", "");
        expect_object(KIND_DEPLOYMENT, "web", "status.readyReplicas", "1");

        remove_file("other");
        run_for(5);
        expect_nothing_left();
        assert_int_equal(rmdir("/var/lib/keelet/workloads"), 0);
}

static void test_pods_outlive_the_loss_of_their_workloads_record(void) {
        start_with_web("replicas: 2");
        apply_workload(KIND_DEPLOYMENT, "web", "replicas: 2", APP_VERSION(2));
        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet/workloads"), 0);
        start_agent_again();
        run_for(10);
        expect_object(KIND_DEPLOYMENT, "web", "status.readyReplicas", "2");
        expect_calls("StopContainer", "");

        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet/workloads")
                                 ?: directory_remove("/var/lib/keelet/last-good"),
                         0);
        write_file(MANIFESTS "/web.yaml", "kind: [");
        start_agent_again();
        run_for(10);
        expect_calls("StopContainer", "");
        expect_contains(node_problems(), "is left running, since its Deployment/web");
}

static void test_refused_pod_is_made_anew_when_its_class_appears(void) {
        set_ready(1, true);
        start_agent("");
        apply_workload(KIND_DEPLOYMENT, "web", "", "priorityClassName: high, " APP_VERSION(1));
        run_for(30);
        expect_versions("web", "1=Failed");
        apply_file("class", PRIORITY_CLASS("high", "value: 5"));
        run_for(5);
        expect_versions("web", "1");
}

static void test_replica_set_replaces_no_pod_for_a_new_template(void) {
        set_ready(1, true);
        set_ready(2, true);
        start_agent("");
        apply_workload(KIND_REPLICA_SET, "web", "", APP_VERSION(1));
        apply_workload(KIND_REPLICA_SET, "web", "replicas: 2", APP_VERSION(2));
        expect_versions("web", "1 2");
}

static void test_daemon_set_has_one_pod_where_it_fits_and_outlasts_a_drain(void) {
        set_ready(1, true);
        set_ready(2, true);
        start_agent("");
        apply_workload(KIND_DAEMON_SET, "other", "",
                       "nodeSelector: {kubernetes.io/os: windows}, " APP_VERSION(1));
        apply_workload(KIND_DAEMON_SET, "log", "", APP_VERSION(1));
        expect_versions("other", "");
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_DRAINED), 0);
        fake_calls_clear();

        apply_workload(KIND_DAEMON_SET, "log", "", APP_VERSION(2));
        expect_versions("log", "2");
        expect_call_order("StopPodSandbox log-", "RunPodSandbox log-");
}

static void test_daemon_set_with_a_surge_waits_for_the_new_pod(void) {
        const char *surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";

        set_ready(1, true);
        start_agent("");
        apply_workload(KIND_DAEMON_SET, "log", surge, APP_VERSION(1));
        apply_workload(KIND_DAEMON_SET, "log", surge, APP_VERSION(2));
        expect_versions("log", "1 2=Running");
        set_ready(2, true);
        run_for(5);
        expect_versions("log", "2");
}

static void test_joining_a_cluster_ends_the_workloads(void) {
        start_with_web("");
        stop_agent();
        start_agent_in_cluster("");
        run_for(10);
        expect_running("");
}

static void test_recreate_waits_for_a_pod_that_was_scaled_away(void) {
        start_agent("");
        apply_workload(KIND_DEPLOYMENT, "db", "strategy: {type: Recreate}", APP(IGNORES_SIGTERM));
        apply_workload(KIND_DEPLOYMENT, "db", "strategy: {type: Recreate}, replicas: 0",
                       APP(IGNORES_SIGTERM));
        apply_workload(KIND_DEPLOYMENT, "db", "strategy: {type: Recreate}, replicas: 1", APP_VERSION(2));
        expect_int("pods run", fake_call_count("RunPodSandbox"), 1);
        run_for(40);
        expect_versions("db", "2=Running");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pods_have_the_names_labels_and_owner_of_a_cluster),
                AGENT_TEST(test_scaling_keeps_the_oldest_pods),
                AGENT_TEST(test_rolling_update_stays_within_its_bounds),
                AGENT_TEST(test_min_ready_seconds_hold_the_old_pod),
                AGENT_TEST(test_failing_version_leaves_the_old_one_through_a_reboot_and_a_drain),
                AGENT_TEST(test_scaling_during_a_failing_rollout_adds_old_pods),
                AGENT_TEST(test_undo_keeps_the_old_pods_until_the_file_changes),
                AGENT_TEST(test_restart_replaces_the_pods_once),
                AGENT_TEST(test_history_is_bounded),
                AGENT_TEST(test_paused_deployment_only_scales),
                AGENT_TEST(test_recreate_stops_the_old_pod_only_once_the_image_is_there),
                AGENT_TEST(test_renamed_or_broken_file_disturbs_nothing_and_removal_ends_all),
                AGENT_TEST(test_pods_outlive_the_loss_of_their_workloads_record),
                AGENT_TEST(test_refused_pod_is_made_anew_when_its_class_appears),
                AGENT_TEST(test_replica_set_replaces_no_pod_for_a_new_template),
                AGENT_TEST(test_daemon_set_has_one_pod_where_it_fits_and_outlasts_a_drain),
                AGENT_TEST(test_daemon_set_with_a_surge_waits_for_the_new_pod),
                AGENT_TEST(test_joining_a_cluster_ends_the_workloads),
                AGENT_TEST(test_recreate_waits_for_a_pod_that_was_scaled_away),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
