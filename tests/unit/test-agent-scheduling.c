/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Admission, the queue, preemption, cordon and drain on a node without a cluster. */
#include "fake-node.h"

#define CPUS(count) APP(RESOURCES(REQUESTS("cpu: " #count)))
#define HIGH "priorityClassName: high, "

static void start_with_classes(void) {
        start_agent("");
        apply_file("classes", PRIORITY_CLASS("high", "value: 1000")
                                      PRIORITY_CLASS("polite", "value: 1000, preemptionPolicy: Never"));
}

static void set_cordon(Cordon cordon) {
        assert_int_equal(standalone_set_cordon(agent.standalone, cordon), 0);
        run_for(3);
}

static void test_waiting_pods_start_by_priority_and_hold_up_no_other(void) {
        start_with_classes();
        apply_pod("first", CPUS(3));
        apply_pod("older", CPUS(3));
        apply_pod("urgent", "priorityClassName: polite, " CPUS(3));
        apply_pod("small", CPUS(1));
        expect_running("first/app small/app");
        expect_field("older", "status.reason", "OutOfcpu");
        expect_field("older", "status.conditions.PodScheduled.reason", "Unschedulable");

        remove_file("first");
        expect_running("small/app urgent/app");
        remove_file("urgent");
        expect_running("small/app older/app");
}

static void test_finished_pod_gives_up_its_room(void) {
        start_agent("");
        apply_pod("job", "restartPolicy: Never, " CPUS(3));
        apply_pod("next", CPUS(3));
        expect_running("job/app");
        container_exit("job/app", 0);
        run_for(3);
        expect_running("next/app");
}

static void test_preemptor_starts_when_its_victim_has_stopped(void) {
        start_with_classes();
        apply_pod("spared", CPUS(1));
        apply_pod("victim", APP(IGNORES_SIGTERM RESOURCES(REQUESTS("cpu: 3"))));
        apply_pod("urgent", HIGH CPUS(2));
        run_for(20);
        expect_running("spared/app victim/app");
        expect_field("urgent", "status.reason", "MakingRoom");

        run_for(15);
        expect_running("spared/app urgent/app");
        expect_field("victim", "status.reason", "Preempting");
}

static void test_preempted_pod_returns_with_its_data_even_after_a_restart(void) {
        const char *file;

        start_with_classes();
        apply_pod("victim", APP(MOUNTS_DATA RESOURCES(REQUESTS("cpu: 3"))) DATA_VOLUME("emptyDir: {}"));
        file = TEXT("%s/file", container_mount("victim/app", "/data"));
        write_file(file, "data");
        apply_pod("urgent", HIGH CPUS(3));
        restart_agent();
        run_for(30);
        expect_running("urgent/app");

        remove_file("urgent");
        run_for(3);
        expect_running("victim/app");
        expect_file(file, "data");
}

static void test_nobody_is_preempted_in_vain(void) {
        start_with_classes();
        apply_pod("low", CPUS(1));
        apply_pod("equal", HIGH CPUS(2));
        apply_pod("urgent", HIGH CPUS(3));
        run_for(10);
        expect_calls("StopContainer", "");
        expect_field("urgent", "status.reason", "OutOfcpu");
}

static void test_each_reason_to_wait(void) {
        start_agent("");
        apply_pod("port", APP("ports: [{containerPort: 80, hostPort: 80}]"));
        apply_pod("same-port", APP("ports: [{containerPort: 80, hostPort: 80}]"));
        apply_pod("selective", "nodeSelector: {disk: ssd}, " APP());
        expect_field("same-port", "status.reason", "NodePorts");
        expect_field("selective", "status.reason", "NodeAffinity");

        apply_file("node", "{apiVersion: v1, kind: Node, metadata: {name: node1, labels: {disk: ssd}},"
                           " spec: {taints: [{key: gpu, effect: NoExecute}]}}");
        expect_field("selective", "status.reason", "TaintToleration");
        expect_running("port/app");

        apply_file("node", "{apiVersion: v1, kind: Node, metadata: {name: node1, labels: {disk: ssd}}}");
        expect_running("port/app selective/app");
}

static void test_quota_makes_pods_wait_and_stops_none(void) {
        start_agent("");
        apply_pod("a", APP());
        apply_pod("b", APP());
        apply_file("quota", QUOTA("hard: {pods: '1'}"));
        apply_pod("c", APP());
        expect_running("a/app b/app");
        expect_field("c", "status.reason", "ExceededQuota");

        apply_file("quota", QUOTA("hard: {pods: '3'}"));
        expect_running("a/app b/app c/app");
}

static void test_limit_range_applies_to_new_pods_only(void) {
        start_agent("");
        apply_pod("old", APP());
        apply_file("range", LIMIT_RANGE("{type: Container, default: {memory: 64Mi}, max: {memory: 1Gi}}"));
        apply_pod("new", APP());
        apply_pod("large", APP(RESOURCES(LIMITS("memory: 2Gi"))));
        restart_agent();

        expect_text("old", pod_cgroup_value("old", "memory.max"), "max");
        expect_text("new", pod_cgroup_value("new", "memory.max"), "67108864");
        expect_pod("large", "Failed/Refused");
        expect_calls("StopContainer", "");
}

static void test_refused_pod_starts_once_its_class_exists(void) {
        start_agent("");
        apply_pod("web", HIGH APP());
        expect_pod("web", "Failed/Refused");
        apply_file("classes", PRIORITY_CLASS("high", "value: 1000"));
        expect_pod("web", "Running: app=Ready");
}

static void test_cordon_keeps_new_pods_out_across_a_restart(void) {
        start_agent("");
        apply_pod("old", APP());
        set_cordon(CORDON_CORDONED);
        apply_pod("new", APP());
        restart_agent();
        container_exit("old/app", 1);
        run_for(1);
        expect_running("old/app");
        expect_field("new", "status.reason", "Cordoned");

        set_cordon(CORDON_NONE);
        expect_running("old/app new/app");
}

static void test_drain_stops_all_but_the_pods_that_tolerate_it(void) {
        start_agent("");
        apply_pod("daemon",
                  "tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}], " APP());
        apply_pod("web", APP());
        set_cordon(CORDON_DRAINED);
        expect_calls("StopContainer", "web/app:30");

        reboot_node();
        start_agent_again();
        expect_running("daemon/app");
        set_cordon(CORDON_NONE);
        expect_running("daemon/app web/app");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_waiting_pods_start_by_priority_and_hold_up_no_other),
                AGENT_TEST(test_finished_pod_gives_up_its_room),
                AGENT_TEST(test_preemptor_starts_when_its_victim_has_stopped),
                AGENT_TEST(test_preempted_pod_returns_with_its_data_even_after_a_restart),
                AGENT_TEST(test_nobody_is_preempted_in_vain),
                AGENT_TEST(test_each_reason_to_wait),
                AGENT_TEST(test_quota_makes_pods_wait_and_stops_none),
                AGENT_TEST(test_limit_range_applies_to_new_pods_only),
                AGENT_TEST(test_refused_pod_starts_once_its_class_exists),
                AGENT_TEST(test_cordon_keeps_new_pods_out_across_a_restart),
                AGENT_TEST(test_drain_stops_all_but_the_pods_that_tolerate_it),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
