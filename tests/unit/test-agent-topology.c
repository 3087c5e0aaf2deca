/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Exclusive CPUs and pinned memory. The fake runtime fails a test in which an exclusive CPU is shared. */
#include "fake-node.h"
#include "fake-topology.h"
#include "topology/sysfs.h"

#define STATIC_CPUS "cpuManagerPolicy: static\nreservedSystemCPUs: '0'\n"
#define STATIC_MEMORY                                                  \
        "memoryManagerPolicy: Static\nsystemReserved: {memory: 1Gi}\n" \
        "evictionHard: {memory.available: '0%'}\nreservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]\n"
#define ONE_NODE "topologyManagerPolicy: single-numa-node\n"
#define SIZE(cpu, memory) RESOURCES("limits: {cpu: " #cpu ", memory: " #memory "}")

#define expect_cpus(name, cpus) expect_text(name, fake_container(name)->resources->cpuset_cpus, cpus)
#define expect_mems(name, mems) expect_text(name, fake_container(name)->resources->cpuset_mems, mems)
#define expect_reported(name, summary) expect_text(name, pod_summary(cluster_get("pods/" name)), summary)

/* NUMA node 0 has the CPUs 0 and 1, and node 1 has 2 and 3. */
static void add_topology(void) {
        fake_topology_write(SYSFS_DEVICES, &(FakeTopology){ 2, 2, 2, 4, 1, FAKE_MEMORY_BYTES / 2 });
}

static void start_with_two_pods(const char *settings) {
        add_topology();
        start_agent(settings);
        apply_pod("web", APP(""));
        apply_pod("db", APP(SIZE(2, 1Gi)));
}

static void add_assigned(const char *name, const char *spec) {
        cluster_add_pod(name, spec);
        run_for(2);
}

static void test_without_a_policy_no_cpuset_is_set_and_no_file_written(void) {
        start_with_two_pods("");
        expect_cpus("db/app", "");
        expect_calls("UpdateContainerResources", "");
        assert_false(file_exists("/var/lib/kubelet/cpu_manager_state"));
}

static void test_shared_pool_shrinks_before_the_start_and_grows_after_the_end(void) {
        start_with_two_pods(STATIC_CPUS);
        expect_call_order("UpdateContainerResources web/app", "StartContainer db/app");
        expect_cpus("db/app", "2-3");
        expect_cpus("web/app", "0-1");
        expect_text("the pod's quota", pod_cgroup_value("db", "cpu.max"), "max 100000");
        assert_int_equal(fake_container("db/app")->resources->cpu_quota, 0);

        remove_file("db");
        expect_cpus("web/app", "0-3");
}

static void test_start_waits_while_the_runtime_does_not_move_the_others(void) {
        add_topology();
        start_agent(STATIC_CPUS);
        apply_pod("web", APP(""));
        fake_runtime_inject("UpdateContainerResources", FAULT_ERROR, 1000);
        apply_pod("db", APP(SIZE(2, 1Gi)));
        run_for(30);
        expect_running("web/app");
        expect_field("db", "status.message",
                     "waiting for pod default/web-node1 to leave the CPUs that this pod has got");

        fake_runtime_inject("UpdateContainerResources", FAULT_NONE, 0);
        run_for(11);
        expect_pod("db", "Running: app=Ready");
}

static void test_container_in_its_grace_period_is_moved_too(void) {
        add_topology();
        start_agent(STATIC_CPUS);
        apply_pod("web", APP(IGNORES_SIGTERM));
        remove_file("web");
        apply_pod("db", APP(SIZE(2, 1Gi)));
        expect_running("web/app db/app");
}

static void test_assignments_survive_a_restart_and_a_reboot(void) {
        add_topology();
        start_agent(STATIC_CPUS STATIC_MEMORY);
        apply_pod("first", APP(SIZE(1, 7Gi)));
        apply_pod("second", APP(SIZE(1, 1Gi)));
        remove_file("first");

        restart_agent();
        expect_cpus("second/app", "2");
        reboot_node();
        start_agent_again();
        run_for(15);
        expect_pod("second", "Running: app=Ready(1)");
        expect_cpus("second/app", "2");
        expect_mems("second/app", "1");
}

static void test_changed_reservation_moves_only_who_is_in_the_way(void) {
        start_with_two_pods(STATIC_CPUS);
        apply_pod("cache", APP(SIZE(1, 1Gi)));
        remove_file("db");
        apply_pod("db", APP(SIZE(1, 1Gi)));
        stop_agent();
        start_agent("cpuManagerPolicy: static\nreservedSystemCPUs: '0,1'\n");
        expect_contains(agent_log(),
                        "does not keep its exclusive CPUs, because one of its CPUs is now reserved");
        expect_cpus("db/app", "2");
        expect_cpus("cache/app", "3");
        expect_cpus("web/app", "0-1");
        expect_pod("cache", "Running: app=Ready");
}

static void test_policy_can_be_turned_on_and_off_under_running_pods(void) {
        start_with_two_pods("");
        stop_agent();
        start_agent(STATIC_CPUS STATIC_MEMORY);
        expect_cpus("db/app", "2-3");
        expect_mems("db/app", "0");
        expect_cpus("web/app", "0-1");

        stop_agent();
        start_agent("");
        expect_cpus("db/app", "0-3");
        expect_mems("db/app", "0-1");
        expect_cpus("web/app", "0-3");
        expect_contains(read_file("/var/lib/kubelet/cpu_manager_state"), "\"policyName\":\"none\"");
        expect_pod("db", "Running: app=Ready");
}

static void test_damaged_checkpoint_stops_nothing(void) {
        start_with_two_pods(STATIC_CPUS);
        stop_agent();
        write_file("/var/lib/kubelet/cpu_manager_state", "{\"policyNa");
        start_agent_again();
        expect_contains(agent_log(), "cpu_manager_state is damaged");
        expect_pod("db", "Running: app=Ready");
        expect_cpus("db/app", "2-3");
}

static void test_cpus_of_a_pod_that_is_gone_are_freed(void) {
        add_topology();
        write_file(
                "/var/lib/kubelet/cpu_manager_state",
                "{\"policyName\":\"static\",\"defaultCpuSet\":\"0\",\"entries\":{\"gone\":{\"app\":\"1-3\"}}}");
        start_agent(STATIC_CPUS);
        apply_pod("db", APP(SIZE(3, 1Gi)));
        expect_cpus("db/app", "1-3");
}

static void test_nothing_starts_on_cpus_that_are_not_saved(void) {
        add_topology();
        start_agent(STATIC_CPUS);
        assert_int_equal(unlink("/var/lib/kubelet/cpu_manager_state"), 0);
        write_file("/var/lib/kubelet/cpu_manager_state/in-the-way", "");
        apply_pod("db", APP(SIZE(2, 1Gi)));
        expect_running("");
        expect_contains(json_at(get_pod("db"), "status.message"),
                        "cannot save /var/lib/kubelet/cpu_manager_state");
}

static void test_static_pod_waits_for_a_node(void) {
        add_topology();
        start_agent(STATIC_CPUS ONE_NODE);
        apply_pod("first", APP(SIZE(1, 1Gi)));
        apply_pod("second", APP(SIZE(1, 1Gi)));
        remove_file("first");
        apply_pod("db", APP(SIZE(2, 1Gi)));
        expect_contains(event_message("db", "TopologyAffinityError"),
                        "Free on NUMA node 0: 1 CPU; on NUMA node 1: 1 CPU");
        remove_file("second");
        expect_pod("db", "Running: app=Ready");
}

static void test_assigned_pod_is_rejected(void) {
        add_topology();
        start_agent_in_cluster(STATIC_CPUS STATIC_MEMORY ONE_NODE);
        add_assigned("db", APP(SIZE(3, 1Gi)));
        expect_text("phase", json_at(cluster_get("pods/db"), "status.phase"), "Failed");
        expect_text("reason", json_at(cluster_get("pods/db"), "status.reason"), "TopologyAffinityError");
        expect_text(
                "message", json_at(cluster_get("pods/db"), "status.message"),
                "Pod was rejected: Resources cannot be allocated with Topology locality. Free on NUMA node 0: "
                "1 CPU, 7168Mi of memory; on NUMA node 1: 2 CPUs, 8192Mi of memory");
        expect_calls("RunPodSandbox", "");
}

static void test_assigned_pod_waits_for_one_that_is_stopping(void) {
        add_topology();
        start_agent_in_cluster(STATIC_CPUS);
        add_assigned("old", APP(IGNORES_SIGTERM SIZE(3, 1Gi)));
        cluster_remove("pods/old");
        add_assigned("new", APP(SIZE(3, 1Gi)));
        expect_running("old/app");
        run_for(35);
        expect_reported("new", "Running: app=Ready");
}

static void test_resize_of_exclusive_cpus_is_infeasible(void) {
        add_topology();
        start_agent_in_cluster(STATIC_CPUS);
        add_assigned("db", APP(SIZE(2, 1Gi)));
        cluster_apply("pods/db", "{spec: {" APP(SIZE(2, 2Gi)) "}}");
        run_for(2);
        assert_int_equal(fake_container("db/app")->resources->memory_limit_in_bytes, 2 * GIB);
        expect_cpus("db/app", "2-3");

        cluster_apply("pods/db", "{spec: {" APP(SIZE(1, 2Gi)) "}}");
        run_for(2);
        expect_field("db", "status.conditions.PodResizePending.reason", "Infeasible");
}

/* Pods of all sizes come and go while calls fail, containers exit and the agent restarts. */
static void test_no_exclusive_cpu_is_ever_shared(void) {
        static const char *const specs[] = {
                APP(""),           APP(EXITS(1, 2)),  APP(IGNORES_SIGTERM),
                APP(SIZE(1, 1Mi)), APP(SIZE(2, 1Mi)), APP(EXITS(1, 3) SIZE(1, 1Mi))
        };
        static const char *const methods[] = { "UpdateContainerResources", "StartContainer",
                                               "CreateContainer" };
        unsigned seed = 1;

        add_topology();
        start_agent(STATIC_CPUS);
        for (int round = 0; round < 150; round++) {
                int choice = rand_r(&seed);

                if (choice % 4 == 0)
                        fake_runtime_inject(methods[choice / 4 % 3], FAULT_ERROR + choice / 12 % 3, 1);
                apply_pod(TEXT("pod%i", rand_r(&seed) % 4), specs[rand_r(&seed) % ELEMENTSOF(specs)]);
                if (choice % 7 == 0)
                        restart_agent();
                run_for(rand_r(&seed) % 20);
        }
        assert_true(fake_call_count("UpdateContainerResources") > 50);
}

static void test_a_container_that_no_pod_owns_is_moved_too(void) {
        add_topology();
        start_agent_in_cluster(STATIC_CPUS);
        add_assigned("web", APP(""));
        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet/pods") | directory_remove("/run/keelet/assigned"),
                         0);
        fake_cluster_set_up(false);

        start_agent_again();
        apply_pod("db", APP(SIZE(2, 1Gi)));
        run_for(5);
        expect_call_order("UpdateContainerResources web/app", "StartContainer db/app");
        expect_cpus("web/app", "0-1");
}

static void test_an_edit_that_would_not_fit_leaves_the_old_pod_running(void) {
        start_with_two_pods(STATIC_CPUS ONE_NODE);
        apply_pod("db", APP(SIZE(3, 1Gi)));
        run_for(60);
        expect_cpus("db/app", "2-3");
        expect_contains(json_at(get_pod("db"), "status.message"), "Topology locality");
        expect_calls("StopContainer", "");

        apply_pod("db", APP(SIZE(2, 2Gi)));
        run_for(60);
        expect_calls("StopContainer", "db/app:30");
        expect_cpus("db/app", "2-3");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_without_a_policy_no_cpuset_is_set_and_no_file_written),
                AGENT_TEST(test_shared_pool_shrinks_before_the_start_and_grows_after_the_end),
                AGENT_TEST(test_start_waits_while_the_runtime_does_not_move_the_others),
                AGENT_TEST(test_container_in_its_grace_period_is_moved_too),
                AGENT_TEST(test_assignments_survive_a_restart_and_a_reboot),
                AGENT_TEST(test_changed_reservation_moves_only_who_is_in_the_way),
                AGENT_TEST(test_policy_can_be_turned_on_and_off_under_running_pods),
                AGENT_TEST(test_damaged_checkpoint_stops_nothing),
                AGENT_TEST(test_cpus_of_a_pod_that_is_gone_are_freed),
                AGENT_TEST(test_nothing_starts_on_cpus_that_are_not_saved),
                AGENT_TEST(test_static_pod_waits_for_a_node),
                AGENT_TEST(test_assigned_pod_is_rejected),
                AGENT_TEST(test_assigned_pod_waits_for_one_that_is_stopping),
                AGENT_TEST(test_resize_of_exclusive_cpus_is_infeasible),
                AGENT_TEST(test_no_exclusive_cpu_is_ever_shared),
                AGENT_TEST(test_a_container_that_no_pod_owns_is_moved_too),
                AGENT_TEST(test_an_edit_that_would_not_fit_leaves_the_old_pod_running),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
