/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where CRI-O and containerd 2 differ from containerd 1. */
#include "fake-node.h"

#define WITH_IMAGE(image) "containers: [{name: app, image: '" image "'}], "

static void start_on_crio(const char *settings) {
        fake_runtime_set_kind(RUNTIME_CRIO);
        start_agent(settings);
}

static void test_sandbox_without_a_process_is_not_polled(void) {
        start_on_crio("");
        apply_pod("web", APP());
        expect_pod("web", "Running: app=Ready");
        expect_contains(json_at(get_pod("web"), "status.containerStatuses.app.containerID"), "cri-o://");

        fake_calls_clear();
        run_for(60);
        expect_int("calls of PodSandboxStatus", fake_call_count("PodSandboxStatus"), 0);
        expect_int("calls of ContainerStatus", fake_call_count("ContainerStatus"), 0);
        remove_file("web");
        expect_nothing_left();
}

static void test_sandbox_that_others_stopped_is_replaced(void) {
        start_on_crio("");
        apply_pod("web", APP());
        fake_calls_clear();
        sandbox_stop("web");
        run_for(15);

        expect_pod("web", "Running: app=Ready(1)");
        expect_calls("RunPodSandbox", "web");
        expect_calls("CreateContainer", "web/app");
}

static void test_sandbox_with_a_process_is_watched(void) {
        start_on_crio("");
        apply_pod("web", "shareProcessNamespace: true, " APP());
        fake_calls_clear();
        sandbox_die("web");
        run_for(15);
        expect_calls("RunPodSandbox", "web");
}

static void test_missed_exit_is_found_without_a_sandbox_process(void) {
        start_on_crio("");
        apply_pod("job", APP() "restartPolicy: Never");
        stop_agent();
        container_exit_unnoticed("job/app");
        start_agent_again();
        run_for(5);
        expect_pod("job", "Running: app=Running");
        run_for(30);
        expect_pod("job", "Failed: app=ContainerStatusUnknown");
}

static void test_process_id_of_another_namespace_is_no_exit(void) {
        FakeContainer *container;
        int exit_fd;

        start_on_crio("");
        apply_pod("web", APP());
        stop_agent();

        /* Without its descriptor the process cannot be found, but its cgroup stays populated. */
        container = fake_container("web/app");
        exit_fd = TAKE_FD(container->exit_fd);
        start_agent_again();
        run_for(60);
        container->exit_fd = exit_fd;
        expect_pod("web", "Running: app=Ready");
}

static void test_eviction_that_kills_conmon_ends_soon(void) {
        FakeUsage *usage;

        start_on_crio("systemReserved: {memory: 15384Mi}");
        apply_pod("leaker", APP(IGNORES_SIGTERM));
        usage = container_usage("leaker/app");
        fake_calls_clear();

        /* Above the pod tree's threshold of 900Mi at once, so that the evictor kills the cgroup. */
        usage->anon_bytes = 990 * MIB;
        for (int i = 0; i < 100 && usage->tasks > 0; i++)
                run_for(0.1);
        run_for(4);
        expect_pod("leaker", "Failed/Evicted: app=Error");
        expect_field("leaker", "status.containerStatuses.app.state.terminated.exitCode", "137");
        expect_calls("StopPodSandbox", "leaker");
}

static void test_lost_exit_code_without_an_eviction_is_left_alone(void) {
        start_on_crio("");
        apply_pod("job", APP(EXITS(-1, 5)) "restartPolicy: Never");
        run_for(10);
        expect_field("job", "status.containerStatuses.app.state.terminated.exitCode", "-1");
}

static void test_oom_kill_during_creation_names_the_limit(void) {
        start_on_crio("");
        fake_runtime_inject("CreateContainer", FAULT_HANG, 1);
        apply_pod("web", APP(RESOURCES("limits: {memory: 32Mi}")));
        fake_cgroup(fake_sandbox("web")->config->linux->cgroup_parent)->oom_kills++;
        run_for(1);

        /* This fails the call. */
        fake_runtime_set_up(false);
        run_for(1);
        expect_contains(event_message("web", "Failed"), "killed it at the pod's memory limit of 32Mi");

        /* A later failure is not put down to that kill. */
        fake_runtime_inject("CreateContainer", FAULT_ERROR, 1);
        fake_runtime_set_up(true);
        run_for(60);
        expect_contains(event_message("web", "Failed"), "injected fault");
        expect_pod("web", "Running: app=Ready");
}

static void test_exec_timeout_is_reported_as_with_containerd(void) {
        start_on_crio("");
        apply_pod("web",
                  APP("livenessProbe: {" EXEC("sleep, '5'") "timeoutSeconds: 1, failureThreshold: 1}"));
        run_for(15);
        expect_contains(event_message("web", "Unhealthy"),
                        "command timed out: \"sleep 5\" timed out after 1s");
        expect_pod("web", "Running: app=Ready(1)");
}

/* The unused image counts as pulled only if keelet has turned the digest from PullImage into its id. */
static void test_short_name_does_not_stop_image_collection(void) {
        start_on_crio("imageMaximumGCAge: 10m");
        apply_pod("web", APP());
        apply_pod("short", WITH_IMAGE("nginx:1"));
        apply_pod("gone", WITH_IMAGE("registry.example/unused:1"));
        expect_pod("short", "Pending: app=ImageInspectError");
        expect_pod("gone", "Running: app=Ready");
        remove_file("gone");

        run_for(1300);
        expect_text("images", fake_image_names(), "app:1");
}

static void test_containerd_2_is_understood(void) {
        fake_runtime_set_kind(RUNTIME_CONTAINERD_2);
        start_agent("imageMaximumGCAge: 10m");
        assert_true(agent.runtime->ready && agent.runtime->supports_cdi);
        assert_true(runtime_lacks_handler(agent.runtime, "kata"));

        /* No container uses the sandbox image in the end, and the runtime does not pin it. */
        apply_pod("pause", WITH_IMAGE(FAKE_SANDBOX_IMAGE));
        apply_pod("gone", APP());
        remove_file("pause");
        remove_file("gone");
        fake_runtime_set_up(false);
        fake_runtime_set_up(true);
        run_for(1300);
        expect_text("images", fake_image_names(), FAKE_SANDBOX_IMAGE);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_sandbox_without_a_process_is_not_polled),
                AGENT_TEST(test_sandbox_that_others_stopped_is_replaced),
                AGENT_TEST(test_sandbox_with_a_process_is_watched),
                AGENT_TEST(test_missed_exit_is_found_without_a_sandbox_process),
                AGENT_TEST(test_process_id_of_another_namespace_is_no_exit),
                AGENT_TEST(test_eviction_that_kills_conmon_ends_soon),
                AGENT_TEST(test_lost_exit_code_without_an_eviction_is_left_alone),
                AGENT_TEST(test_oom_kill_during_creation_names_the_limit),
                AGENT_TEST(test_exec_timeout_is_reported_as_with_containerd),
                AGENT_TEST(test_short_name_does_not_stop_image_collection),
                AGENT_TEST(test_containerd_2_is_understood),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
