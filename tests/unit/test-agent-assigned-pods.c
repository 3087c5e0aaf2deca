/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods that an API server assigns, as that server sees them. */
#include "fake-node.h"

#define CPUS(count) APP(RESOURCES(REQUESTS("cpu: " #count)))
#define SIZED(cpu, memory) \
        APP(RESOURCES(REQUESTS("cpu: " cpu ", memory: " memory) LIMITS("cpu: " cpu ", memory: " memory)))

#define expect_reported(name, summary) expect_text(name, pod_summary(cluster_get("pods/" name)), summary)
#define expect_object(key, path, text) expect_text(path, json_at(cluster_get(key), path), text)

static void assign(const char *name, const char *spec) {
        cluster_add_pod(name, spec);
        run_for(2);
}

static void change_spec(const char *name, const char *fields) {
        cluster_apply(TEXT("pods/%s", name), TEXT("spec: {%s}", fields));
        run_for(2);
}

static void test_node_registers_and_reports_its_pod(void) {
        start_agent_in_cluster("");
        assign("web", APP());
        expect_object("nodes/node1", "status.conditions.Ready.status", "True");
        expect_reported("web", "Running: app=Ready");
        expect_object("pods/web", "status.podIP", "198.51.100.1");
}

static void test_pod_that_does_not_fit_is_rejected_for_good(void) {
        start_agent_in_cluster("");
        assign("first", CPUS(3));
        assign("second", CPUS(3));
        assign("selective", "nodeSelector: {disk: ssd}, " APP());
        assign("unsafe", "securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}, " APP());
        expect_reported("second", "Failed/OutOfcpu");
        expect_reported("selective", "Failed/NodeAffinity");
        expect_reported("unsafe", "Failed/SysctlForbidden");

        cluster_remove("pods/first");
        restart_agent();
        run_for(10);
        expect_calls("RunPodSandbox", "first");
}

static void test_pod_may_overtake_the_label_that_it_was_placed_by(void) {
        start_agent_in_cluster("");
        cluster_add_pod("web", "nodeSelector: {disk: ssd}, " APP());
        run_for(1);
        cluster_apply("nodes/node1", "metadata: {labels: {disk: ssd}}");
        run_for(2);
        expect_reported("web", "Running: app=Ready");
}

static void test_pod_with_a_refused_field_stays_pending(void) {
        start_agent_in_cluster("");
        assign("web", APP(MOUNTS_DATA) DATA_VOLUME("gitRepo: {repository: r}"));
        expect_object("pods/web", "status.phase", "Pending");
        expect_contains(json_at(cluster_get("pods/web"), "status.message"), "gitRepo");
        expect_no_calls();
}

static void test_critical_pod_preempts(void) {
        start_agent_in_cluster("");
        assign("victim", APP(IGNORES_SIGTERM RESOURCES(REQUESTS("cpu: 3"))));
        assign("critical", "priority: 2000001000, priorityClassName: system-node-critical, " CPUS(3));
        expect_running("victim/app");
        expect_object("pods/victim", "status.phase", "Running");

        run_for(32);
        expect_reported("victim", "Failed/Preempting: app=Error");
        expect_running("critical/app");
}

static void test_deleted_pod_leaves_the_cluster_once_it_has_stopped(void) {
        start_agent_in_cluster("");
        assign("web", APP(IGNORES_SIGTERM));
        cluster_delete_pod("web", 20);
        run_for(18);
        expect_calls("StopContainer", "web/app:20");
        assert_non_null(cluster_get("pods/web"));

        run_for(5);
        assert_null(cluster_get("pods/web"));
        expect_nothing_left();
}

static void test_second_deletion_shortens_the_grace_period(void) {
        start_agent_in_cluster("");
        assign("web", APP(IGNORES_SIGTERM));
        cluster_delete_pod("web", 300);
        run_for(5);
        cluster_delete_pod("web", 0);
        cluster_remove("pods/web");
        run_for(4);
        expect_nothing_left();
}

static void test_pod_gets_objects_a_token_and_services(void) {
        const char *token, *first;

        cluster_apply("services/db",
                      "spec: {clusterIP: 198.51.100.200, ports: [{port: 5432, protocol: TCP}]}");
        start_agent_in_cluster("");
        assign("web", "serviceAccountName: default, " APP(MOUNTS_DATA)
                              DATA_VOLUME("projected: {sources: [{configMap: {name: settings}},"
                                          "{serviceAccountToken: {path: token, expirationSeconds: 600}}]}"));
        expect_calls("RunPodSandbox", "");

        cluster_apply("configmaps/settings", "data: {mode: fast}");
        run_for(2);
        expect_file(TEXT("%s/mode", container_mount("web/app", "/data")), "fast");
        expect_text("variable", container_variable("web/app", "DB_SERVICE_HOST"), "198.51.100.200");

        token = TEXT("%s/token", container_mount("web/app", "/data"));
        first = read_file(token);
        expect_contains(first, "token of");
        run_for(490);
        assert_string_not_equal(read_file(token), first);
}

static void test_claim_is_awaited_and_its_data_outlasts_the_pod(void) {
        write_file("/srv/disk/file", "data");
        start_agent_in_cluster("");
        assign("web", APP(MOUNTS_DATA) DATA_VOLUME("persistentVolumeClaim: {claimName: data}"));
        expect_contains(event_message("web", "FailedMount"), "data");

        cluster_apply("persistentvolumeclaims/data",
                      "{metadata: {uid: claim}, spec: {volumeName: disk}, status: {phase: Bound}}");
        cluster_apply("persistentvolumes/disk", "spec: {claimRef: {uid: claim}, local: {path: /srv/disk}}");
        run_for(10);
        expect_file(TEXT("%s/file", container_mount("web/app", "/data")), "data");

        cluster_delete_pod("web", 30);
        run_for(3);
        expect_nothing_left();
        expect_file("/srv/disk/file", "data");
}

static void test_pod_waits_for_a_missing_resource_claim(void) {
        start_agent_in_cluster("");
        assign("web", "resourceClaims: [{name: gpu, resourceClaimName: gpu}], " APP(
                              RESOURCES("claims: [{name: gpu}]")));
        expect_contains(event_message("web", "FailedPrepareDynamicResources"), "gpu");
        expect_no_calls();

        cluster_delete_pod("web", 30);
        run_for(3);
        assert_null(cluster_get("pods/web"));
}

static void test_readiness_gate_follows_its_condition(void) {
        start_agent_in_cluster("");
        assign("web", "readinessGates: [{conditionType: balanced}], " APP());
        expect_object("pods/web", "status.conditions.Ready.reason", "ReadinessGatesNotReady");
        cluster_apply("pods/web", "status: {conditions: [{type: balanced, status: 'True'}]}");
        run_for(2);
        expect_object("pods/web", "status.conditions.Ready.status", "True");
}

static void test_new_image_restarts_only_its_container_once_it_is_there(void) {
        start_agent_in_cluster("");
        assign("web", CONTAINERS(NAMED("a", "") NAMED("b", "")));
        fake_registry_set("app:2", false);
        change_spec("web", CONTAINERS(NAMED("a", "") "{name: b, image: 'app:2'}"));
        expect_calls("StopContainer", "");

        fake_registry_set("app:2", true);
        run_for(10);
        expect_reported("web", "Running: a=Ready b=Ready(1)");
        expect_object("pods/web", "status.containerStatuses.b.image", "app:2");
}

static void test_ephemeral_container_starts_in_a_stuck_pod_and_never_restarts(void) {
        start_agent_in_cluster("");
        assign("web", INIT_CONTAINERS(NAMED("init", "")) APP());
        change_spec("web", "ephemeralContainers: [" NAMED("debug", "") "]");
        expect_running("web/init web/debug");

        container_exit("web/debug", 1);
        run_for(30);
        expect_reported("web", "Pending: init=Running app=PodInitializing debug=Error");
}

static void test_resize_changes_the_cgroups_in_place(void) {
        start_agent_in_cluster("");
        assign("web", SIZED("1", "100Mi"));
        change_spec("web", SIZED("2", "200Mi"));

        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "209715200");
        assert_int_equal(fake_container("web/app")->resources->memory_limit_in_bytes, 200 * MIB);
        assert_int_equal(fake_container("web/app")->resources->cpu_quota, 200000);
        expect_object("pods/web", "status.containerStatuses.app.resources.limits.cpu", "2");
        expect_object("pods/web", "status.conditions.PodResizeInProgress", NULL);
        expect_calls("StopContainer", "");
}

static void test_resize_waits_for_room(void) {
        start_agent_in_cluster("");
        assign("other", CPUS(2));
        assign("web", SIZED("1", "100Mi"));
        change_spec("web", SIZED("8", "100Mi"));
        expect_object("pods/web", "status.conditions.PodResizePending.reason", "Infeasible");
        change_spec("web", SIZED("3", "100Mi"));
        expect_object("pods/web", "status.conditions.PodResizePending.reason", "Deferred");
        expect_calls("UpdateContainerResources", "");

        cluster_remove("pods/other");
        run_for(5);
        expect_object("pods/web", "status.conditions.PodResizePending", NULL);
        expect_text("cpu.max", pod_cgroup_value("web", "cpu.max"), "300000 100000");
}

static void test_memory_limit_is_not_lowered_below_the_usage(void) {
        start_agent_in_cluster("");
        assign("web", SIZED("1", "200Mi"));
        container_usage("web/app")->anon_bytes = 150 * MIB;
        change_spec("web", SIZED("1", "100Mi"));
        restart_agent();
        run_for(15);
        expect_object("pods/web", "status.conditions.PodResizeInProgress.reason", "Error");
        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "209715200");
        expect_calls("UpdateContainerResources", "");

        container_usage("web/app")->anon_bytes = 50 * MIB;
        run_for(15);
        assert_int_equal(fake_container("web/app")->resources->memory_limit_in_bytes, 100 * MIB);
        expect_object("pods/web", "status.conditions.PodResizeInProgress", NULL);
}

static void test_eviction_is_final_and_keeps_best_effort_pods_out(void) {
        start_agent_in_cluster("systemReserved: {memory: 15384Mi}\nevictionPressureTransitionPeriod: 30s");
        assign("web", APP_WITH_DATA);
        container_usage("web/app")->anon_bytes = 990 * MIB;
        run_for(3);
        expect_object("pods/web", "status.reason", "Evicted");
        expect_object("nodes/node1", "status.conditions.MemoryPressure.status", "True");
        assign("late", APP());
        expect_reported("late", "Failed/Evicted");

        run_for(60);
        expect_object("nodes/node1", "status.conditions.MemoryPressure.status", "False");
        expect_running("");
        assert_false(file_exists(container_mount("web/app", "/data")));
}

static void test_mirror_follows_its_static_pod_and_never_the_reverse(void) {
        start_agent_in_cluster("");
        apply_pod("web", APP());
        run_for(2);
        expect_reported("web-node1", "Running: app=Ready");

        cluster_remove("pods/web-node1");
        run_for(5);
        expect_reported("web-node1", "Running: app=Ready");
        expect_calls("StopContainer", "");

        remove_file("web");
        run_for(2);
        assert_null(cluster_get("pods/web-node1"));
}

static const char *mirror_hash(void) {
        const json_t *metadata = json_object_get(cluster_get("pods/web-node1"), "metadata");

        return TEXT("%s", json_get_string(json_object_get(metadata, "annotations"), ANNOTATION_HASH));
}

/* "kubeadm upgrade" waits for that. */
static void test_hash_of_a_mirror_changes_with_any_edit(void) {
        start_agent_in_cluster("");
        apply_pod("web", APP());
        run_for(2);

        const char *before = mirror_hash();
        apply_file("web", pod_manifest("web", "labels: {a: b}", APP()));
        run_for(10);
        assert_string_not_equal(mirror_hash(), before);
        expect_calls("StopContainer", "");
}

#define POD_SIZED(memory) APP() RESOURCES("requests: {memory: " memory "}, limits: {memory: " memory "}")

static void test_resize_of_the_whole_pod(void) {
        start_agent_in_cluster("");
        assign("web", POD_SIZED("100Mi"));
        change_spec("web", POD_SIZED("200Mi"));

        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "209715200");
        assert_int_equal(fake_container("web/app")->resources->memory_limit_in_bytes, 200 * MIB);
        expect_object("pods/web", "status.resources.limits.memory", "200Mi");
        expect_object("pods/web", "status.allocatedResources.memory", "200Mi");
        expect_calls("StopContainer", "");
}

#define INIT_SIZED(memory) \
        "initContainers: [" NAMED("init", RESOURCES("limits: {memory: " memory "}")) "], " APP()

static void test_resize_of_a_running_init_container(void) {
        start_agent_in_cluster("");
        assign("web", INIT_SIZED("100Mi"));
        change_spec("web", INIT_SIZED("200Mi"));

        assert_int_equal(fake_container("web/init")->resources->memory_limit_in_bytes, 200 * MIB);
        expect_object("pods/web", "status.initContainerStatuses.init.resources.limits.memory", "200Mi");
        expect_calls("StopContainer", "");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_node_registers_and_reports_its_pod),
                AGENT_TEST(test_pod_that_does_not_fit_is_rejected_for_good),
                AGENT_TEST(test_pod_may_overtake_the_label_that_it_was_placed_by),
                AGENT_TEST(test_pod_with_a_refused_field_stays_pending),
                AGENT_TEST(test_critical_pod_preempts),
                AGENT_TEST(test_deleted_pod_leaves_the_cluster_once_it_has_stopped),
                AGENT_TEST(test_second_deletion_shortens_the_grace_period),
                AGENT_TEST(test_pod_gets_objects_a_token_and_services),
                AGENT_TEST(test_claim_is_awaited_and_its_data_outlasts_the_pod),
                AGENT_TEST(test_pod_waits_for_a_missing_resource_claim),
                AGENT_TEST(test_readiness_gate_follows_its_condition),
                AGENT_TEST(test_new_image_restarts_only_its_container_once_it_is_there),
                AGENT_TEST(test_ephemeral_container_starts_in_a_stuck_pod_and_never_restarts),
                AGENT_TEST(test_resize_changes_the_cgroups_in_place),
                AGENT_TEST(test_resize_waits_for_room),
                AGENT_TEST(test_memory_limit_is_not_lowered_below_the_usage),
                AGENT_TEST(test_eviction_is_final_and_keeps_best_effort_pods_out),
                AGENT_TEST(test_mirror_follows_its_static_pod_and_never_the_reverse),
                AGENT_TEST(test_hash_of_a_mirror_changes_with_any_edit),
                AGENT_TEST(test_resize_of_the_whole_pod),
                AGENT_TEST(test_resize_of_a_running_init_container),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
