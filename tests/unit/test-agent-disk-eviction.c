/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shortages of disk space, inodes and process ids, storage limits, and the rotation of logs. The disk is a
 * real file system of FAKE_DISK_BYTES. */
#include "fake-node.h"

#define THRESHOLDS                                                                                  \
        "evictionHard: {nodefs.available: 2Mi, nodefs.inodesFree: '1500', pid.available: '1000'}\n" \
        "imageGCHighThresholdPercent: 100\nevictionPressureTransitionPeriod: 60s\n"

static const char *data_file(const char *pod) {
        return TEXT("%s/file", container_mount(TEXT("%s/app", pod), "/data"));
}

static const char *housekeeping_value(const char *path) {
        return json_at(keep_json(housekeeper_status(agent.housekeeper)), path);
}

static void test_pod_that_fills_the_disk_is_evicted_and_returns_empty(void) {
        const char *big;

        start_agent(THRESHOLDS);
        apply_pod("small", APP_WITH_DATA);
        apply_pod("big", APP_WITH_DATA);
        big = data_file("big");
        write_file(data_file("small"), "data");
        fill_file(big, 8 * MIB);
        run_for(30);

        expect_field("big", "status.reason", "Evicted");
        expect_contains(event_message("big", "Evicted"), "The node was low on resource: ephemeral-storage.");
        expect_contains(event_message("big", "EvictionAdvice"),
                        "an ephemeral-storage request of at least 10Mi");
        assert_non_null(json_at(get_decisions(), "0.timeline.available.1"));
        expect_calls("StopContainer", "big/app:2");
        expect_file(data_file("small"), "data");
        expect_text("pressure", housekeeping_value("diskPressure"), "true");

        run_for(70);
        expect_text("pressure", housekeeping_value("diskPressure"), "false");
        expect_running("small/app big/app");
        assert_false(file_exists(big));
}

static void test_writable_layer_counts(void) {
        start_agent(THRESHOLDS);
        apply_pod("volume", APP_WITH_DATA);
        apply_pod("layer", APP());
        fill_file(data_file("volume"), 2 * MIB);
        container_fill_layer("layer/app", 6 * MIB);
        run_for(40);
        expect_running("volume/app");
}

static void test_dead_containers_go_before_any_pod(void) {
        start_agent(THRESHOLDS);
        apply_pod("web", APP_WITH_DATA);
        apply_pod("job", "restartPolicy: Never, " APP());
        fill_file(data_file("web"), 4 * MIB);
        container_fill_layer("job/app", 4 * MIB);
        container_exit("job/app", 0);
        run_for(40);
        expect_text("containers", fake_container_names(), "web/app");

        restart_agent();
        expect_pod("job", "Succeeded: app=Completed");
        expect_running("web/app");
}

static void test_unused_images_go_before_any_pod(void) {
        start_agent(THRESHOLDS);
        apply_pod("web", APP_WITH_DATA);
        apply_pod("gone", "containers: [{name: app, image: 'unused:1'}]");
        remove_file("gone");
        fake_image_load("unused:1", 4 * MIB);
        run_for(450);

        fill_file(data_file("web"), 4 * MIB);
        run_for(40);
        expect_calls("RemoveImage", "unused:1");
        expect_running("web/app");
}

static void test_no_pod_is_evicted_for_a_file_of_the_host(void) {
        start_agent(THRESHOLDS);
        apply_pod("web", APP());
        fill_file("/var/backup/dump", 9 * MIB);
        run_for(60);

        expect_running("web/app");
        expect_text("insufficient", json_at(get_decisions(), "0.shortage.insufficient"), "true");
        expect_contains(housekeeping_value("diskHeldBy.text"), "/var/backup");
}

static void test_no_pod_is_evicted_for_disk_while_the_runtime_is_away(void) {
        start_agent(THRESHOLDS);
        apply_pod("web", APP_WITH_DATA);
        fake_runtime_set_up(false);
        fill_file(data_file("web"), 8 * MIB);
        run_for(60);
        expect_pod("web", "Running: app=Ready");

        fake_runtime_set_up(true);
        run_for(40);
        expect_field("web", "status.reason", "Evicted");
}

static void test_pod_with_the_most_inodes_is_evicted(void) {
        start_agent(THRESHOLDS);
        apply_pod("bytes", APP_WITH_DATA);
        apply_pod("inodes", APP_WITH_DATA);
        fill_file(data_file("bytes"), 2 * MIB);
        for (int i = 0; i < 600; i++)
                write_file(TEXT("%s-%i", data_file("inodes"), i), "");
        run_for(40);

        expect_running("bytes/app");
        expect_text("signal", json_at(get_decisions(), "0.signal"), "nodefs.inodesFree");
}

static void test_pod_with_the_most_tasks_is_evicted(void) {
        start_agent(THRESHOLDS);
        apply_pod("few", APP());
        apply_pod("many", APP());
        container_usage("few/app")->tasks = 500;
        container_usage("many/app")->tasks = 8800;
        run_for(30);

        expect_running("few/app");
        expect_contains(event_message("many", "Evicted"), "The node was low on resource: pids.");
        expect_contains(event_message("many", "EvictionAdvice"), "Set podPidsLimit below the");
}

static void test_hard_threshold_cuts_a_soft_grace_period_short(void) {
        start_agent(
                THRESHOLDS
                "evictionSoft: {nodefs.available: 5Mi}\nevictionSoftGracePeriod: {nodefs.available: 20s}\n"
                "evictionMaxPodGracePeriod: 300");
        apply_pod("web", "terminationGracePeriodSeconds: 300, " APP(IGNORES_SIGTERM MOUNTS_DATA)
                                 DATA_VOLUME("emptyDir: {}"));
        fill_file(data_file("web"), 6 * MIB);
        run_for(60);
        expect_calls("StopContainer", "web/app:300");
        expect_running("web/app");

        fill_file(data_file("web"), 8 * MIB);
        run_for(15);
        expect_running("");
}

static void test_pod_that_breaks_its_own_limit_is_evicted(void) {
        start_agent(THRESHOLDS);
        apply_pod("within", APP(MOUNTS_DATA) DATA_VOLUME("emptyDir: {sizeLimit: 1Mi}"));
        apply_pod("volume", APP(MOUNTS_DATA) DATA_VOLUME("emptyDir: {sizeLimit: 100Ki}"));
        apply_pod("layer", APP(RESOURCES(LIMITS("ephemeral-storage: 100Ki"))));
        fill_file(data_file("within"), 200 * KIB);
        fill_file(data_file("volume"), 200 * KIB);
        container_fill_layer("layer/app", 200 * KIB);
        run_for(12);

        expect_running("within/app");
        expect_contains(event_message("volume", "Evicted"),
                        "Usage of EmptyDir volume \"data\" exceeds the limit");
        expect_contains(event_message("layer", "Evicted"), "exceeds the total limit of containers");
        expect_field("volume", "status.conditions.DisruptionTarget", NULL);
}

static void test_large_log_is_rotated(void) {
        const char *log;

        start_agent("containerLogMaxSize: 100Ki");
        apply_pod("web", APP());
        log = TEXT("%s/app/0.log", fake_sandbox("web")->config->log_directory);
        run_for(20);
        expect_calls("ReopenContainerLog", "");

        fill_file(log, 200 * KIB);
        run_for(12);
        expect_calls("ReopenContainerLog", "web/app");
        expect_file(log, "");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pod_that_fills_the_disk_is_evicted_and_returns_empty),
                AGENT_TEST(test_writable_layer_counts),
                AGENT_TEST(test_dead_containers_go_before_any_pod),
                AGENT_TEST(test_unused_images_go_before_any_pod),
                AGENT_TEST(test_no_pod_is_evicted_for_a_file_of_the_host),
                AGENT_TEST(test_no_pod_is_evicted_for_disk_while_the_runtime_is_away),
                AGENT_TEST(test_pod_with_the_most_inodes_is_evicted),
                AGENT_TEST(test_pod_with_the_most_tasks_is_evicted),
                AGENT_TEST(test_hard_threshold_cuts_a_soft_grace_period_short),
                AGENT_TEST(test_pod_that_breaks_its_own_limit_is_evicted),
                AGENT_TEST(test_large_log_is_rotated),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
