/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a pod starts: the order of its containers, and what keeps it waiting. */
#include "fake-node.h"

#define SIDECAR_POLICY "restartPolicy: Always, "

static void test_pod_starts_in_its_cgroup(void) {
        start_agent("");
        apply_pod("web", APP(RESOURCES(LIMITS("memory: 64Mi, cpu: 500m"))));

        expect_pod("web", "Running: app=Ready");
        expect_text("calls", fake_calls(NULL),
                    "RunPodSandbox web PullImage app:1 CreateContainer web/app StartContainer web/app");
        expect_field("web", "status.qosClass", "Guaranteed");
        expect_field("web", "status.podIP", "198.51.100.1");
        expect_field("web", "status.conditions.Ready.status", "True");
        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "67108864");
        expect_text("cpu.max", pod_cgroup_value("web", "cpu.max"), "50000 100000");
        assert_int_equal(fake_container("web/app")->resources->memory_limit_in_bytes, 64 * MIB);
        assert_true(file_exists(pod_record_path("web")));
}

static void test_idle_node_changes_nothing(void) {
        start_agent("");
        apply_pod("web", APP());
        fake_calls_clear();

        run_for(660);
        expect_no_calls();
        expect_pod("web", "Running: app=Ready");
}

static void test_init_containers_run_one_at_a_time(void) {
        start_agent("");
        apply_pod("web", INIT_CONTAINERS(NAMED("first", EXITS(0, 5)) NAMED("second", EXITS(0, 5))) APP());
        expect_pod("web", "Pending: first=Running second=PodInitializing app=PodInitializing");
        expect_field("web", "status.conditions.Initialized.message",
                     "containers with incomplete status: [first second]");

        run_for(5);
        expect_running("web/second");
        run_for(5);
        expect_pod("web", "Running: first=Completed second=Completed app=Ready");
        expect_calls("StartContainer", "web/first web/second web/app");
}

static void test_failed_init_container_is_retried(void) {
        start_agent("");
        apply_pod("web", INIT_CONTAINERS(NAMED("init", EXITS(1, 1))) APP());
        run_for(5);
        expect_pod("web", "Pending: init=CrashLoopBackOff(1) app=PodInitializing");
        expect_calls("StartContainer", "web/init web/init");
}

static void test_failed_init_container_fails_a_pod_that_never_restarts(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, " INIT_CONTAINERS(NAMED("init", EXITS(1, 1))) APP());
        run_for(30);
        expect_pod("job", "Failed: init=Error app=PodInitializing");
        expect_calls("StartContainer", "job/init");
}

static void test_sidecar_must_pass_its_startup_probe_first(void) {
        start_agent("");
        apply_pod("web", INIT_CONTAINERS(NAMED("proxy", SIDECAR_POLICY
                                               "startupProbe: {" EXEC("test, /up") "}")) APP());
        run_for(5);
        expect_running("web/proxy");

        write_file("/up", "");
        run_for(2);
        expect_pod("web", "Running: proxy=Ready app=Ready");
}

static void test_sidecar_restarts_and_ends_with_its_job(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, " INIT_CONTAINERS(NAMED("proxy", SIDECAR_POLICY))
                                 APP(EXITS(0, 20)));
        container_exit("job/proxy", 1);
        run_for(1);
        expect_pod("job", "Running: proxy=Ready(1) app=Ready");

        run_for(20);
        expect_pod("job", "Succeeded: proxy=Completed(1) app=Completed");
        expect_running("");
}

static void test_container_waits_for_the_hook_of_the_one_before(void) {
        start_agent("");
        apply_pod("web",
                  CONTAINERS(NAMED("a", "lifecycle: {postStart: {" EXEC("sleep, '5'") "}}") NAMED("b", "")));
        expect_running("web/a");
        run_for(5);
        expect_pod("web", "Running: a=Ready b=Ready");
}

static void test_container_that_cannot_start_holds_up_no_other(void) {
        start_agent("");
        apply_pod("web", CONTAINERS(NAMED("a", "command: [missing]") NAMED("b", "")));
        expect_running("web/b");
        expect_contains(event_message("web", "Failed"), "executable file not found");
        run_for(15);
        expect_field("web", "status.containerStatuses.a.state.waiting.reason", "CrashLoopBackOff");
        expect_field("web", "status.containerStatuses.a.lastState.terminated.reason", "StartError");
}

static void test_only_host_network_pods_start_without_a_network(void) {
        fake_runtime_set_network_ready(false);
        start_agent("");
        apply_pod("web", APP());
        apply_pod("cni", "hostNetwork: true, " APP());
        run_for(2);
        expect_calls("RunPodSandbox", "cni");
        expect_field("cni", "status.podIP", "192.0.2.1");
        expect_contains(json_at(get_pod("web"), "status.message"), "the network is not ready");

        fake_runtime_set_network_ready(true);
        run_for(10);
        expect_pod("web", "Running: app=Ready");
}

static void test_pod_waits_for_the_object_that_a_variable_needs(void) {
        start_agent("");
        apply_pod("web", APP("env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}},"
                             "{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]"));
        expect_pod("web", "Pending: app=CreateContainerConfigError");

        apply_file("settings", POLICY("v1", "ConfigMap", "settings", "data: {mode: fast}"));
        expect_pod("web", "Running: app=Ready");
        expect_text("MODE", container_variable("web/app", "MODE"), "fast");
        expect_text("IP", container_variable("web/app", "IP"), "198.51.100.1");
}

static void test_root_image_does_not_start_with_run_as_non_root(void) {
        start_agent("");
        apply_pod("web", APP("securityContext: {runAsNonRoot: true}"));
        expect_pod("web", "Pending: app=CreateContainerConfigError");
        expect_calls("CreateContainer", "");
}

static void test_pod_is_refused_once_its_handler_has_been_missing_for_long(void) {
        start_agent("");
        apply_file("class", RUNTIME_CLASS("kata", "handler: kata"));
        apply_pod("web", "runtimeClassName: kata, " APP());
        expect_pod("web", "Pending: app=ContainerCreating");
        expect_contains(event_message("web", "FailedCreatePodSandBox"),
                        "the runtime has no handler \"kata\"");

        run_for(400);
        expect_field("web", "status.reason", "Refused");
}

static void test_starts_beyond_the_limit_wait_their_turn(void) {
        start_agent("keelet: {parallelStarts: 1}");
        fake_runtime_inject("RunPodSandbox", FAULT_HANG, 1);
        apply_pod("slow", APP());
        apply_pod("next", APP());
        expect_calls("RunPodSandbox", "slow");
        expect_contains(json_at(get_pod("next"), "status.message"), "waiting for its turn");
        assert_true(pod_manager_is_starting_pods(agent.manager));

        run_for(15);
        expect_pod("next", "Running: app=Ready");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pod_starts_in_its_cgroup),
                AGENT_TEST(test_idle_node_changes_nothing),
                AGENT_TEST(test_init_containers_run_one_at_a_time),
                AGENT_TEST(test_failed_init_container_is_retried),
                AGENT_TEST(test_failed_init_container_fails_a_pod_that_never_restarts),
                AGENT_TEST(test_sidecar_must_pass_its_startup_probe_first),
                AGENT_TEST(test_sidecar_restarts_and_ends_with_its_job),
                AGENT_TEST(test_container_waits_for_the_hook_of_the_one_before),
                AGENT_TEST(test_container_that_cannot_start_holds_up_no_other),
                AGENT_TEST(test_only_host_network_pods_start_without_a_network),
                AGENT_TEST(test_pod_waits_for_the_object_that_a_variable_needs),
                AGENT_TEST(test_root_image_does_not_start_with_run_as_non_root),
                AGENT_TEST(test_pod_is_refused_once_its_handler_has_been_missing_for_long),
                AGENT_TEST(test_starts_beyond_the_limit_wait_their_turn),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
