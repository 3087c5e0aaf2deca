/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stopping pods before the machine shuts down. */
#include "fake-node.h"

#define GRACE_PERIODS "shutdownGracePeriod: 30s\nshutdownGracePeriodCriticalPods: 10s"
#define CRITICAL "priorityClassName: system-node-critical, "

static void test_lock_follows_the_configuration(void) {
        start_agent("");
        assert_int_equal(logind.delay, 0);
        reload_agent(GRACE_PERIODS);
        assert_int_equal(logind.delay, 30 * USEC_PER_SEC);
        reload_agent("");
        assert_int_equal(logind.delay, 0);
}

static void test_critical_pods_stop_last_and_each_stage_has_its_time(void) {
        start_agent(GRACE_PERIODS);
        apply_pod("dns", CRITICAL APP(IGNORES_SIGTERM));
        apply_pod("web", APP(IGNORES_SIGTERM));
        logind_announce(true);
        run_for(19);
        expect_running("dns/app web/app");
        run_for(10);
        expect_running("dns/app");
        assert_false(logind.is_released);

        run_for(2);
        expect_calls("StopContainer", "web/app:20 dns/app:10");
        expect_pod("web", "Failed/Terminated: app=Error");
        assert_true(logind.is_released);
}

static void test_shutdown_goes_ahead_as_soon_as_the_pods_have_stopped(void) {
        start_agent(GRACE_PERIODS);
        apply_pod("web", APP());
        logind_announce(true);
        run_for(1);
        expect_pod("web", "Failed/Terminated: app=Completed");
        assert_true(logind.is_released);
}

static void test_shutdown_goes_ahead_without_a_runtime(void) {
        start_agent(GRACE_PERIODS);
        apply_pod("web", APP());
        fake_runtime_set_up(false);
        logind_announce(true);
        run_for(34);
        assert_true(logind.is_released);
}

static void test_static_pod_returns_with_its_data_after_the_reboot(void) {
        const char *file;

        start_agent(GRACE_PERIODS);
        apply_pod("web", APP_WITH_DATA);
        file = TEXT("%s/file", container_mount("web/app", "/data"));
        write_file(file, "data");
        logind_announce(true);
        run_for(1);

        reboot_node();
        start_agent_again();
        run_for(2);
        expect_running("web/app");
        expect_file(file, "data");
}

static void test_pods_start_again_when_the_shutdown_is_called_off(void) {
        start_agent(GRACE_PERIODS);
        apply_pod("old", APP());
        logind_announce(true);
        apply_pod("new", APP());
        expect_running("");

        logind_announce(false);
        run_for(3);
        expect_field("old", "status.conditions.Ready.status", "True");
        expect_field("new", "status.conditions.Ready.status", "True");
}

static void test_cluster_learns_of_the_shutdown(void) {
        cluster_add_pod("web", APP());
        start_agent_in_cluster(GRACE_PERIODS);
        logind_announce(true);
        cluster_add_pod("late", APP());
        run_for(2);

        expect_text("web", pod_summary(cluster_get("pods/web")), "Failed/Terminated: app=Completed");
        expect_text("late", pod_summary(cluster_get("pods/late")), "Failed/NodeShutdown");
        expect_contains(json_at(cluster_get("nodes/node1"), "status.conditions.Ready.message"),
                        "node is shutting down");
        assert_true(logind.is_released);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_lock_follows_the_configuration),
                AGENT_TEST(test_critical_pods_stop_last_and_each_stage_has_its_time),
                AGENT_TEST(test_shutdown_goes_ahead_as_soon_as_the_pods_have_stopped),
                AGENT_TEST(test_shutdown_goes_ahead_without_a_runtime),
                AGENT_TEST(test_static_pod_returns_with_its_data_after_the_reboot),
                AGENT_TEST(test_pods_start_again_when_the_shutdown_is_called_off),
                AGENT_TEST(test_cluster_learns_of_the_shutdown),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
