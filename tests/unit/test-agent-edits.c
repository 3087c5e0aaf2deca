/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Editing a static pod's manifest. */
#include <sys/inotify.h>
#include <sys/stat.h>

#include "fake-clock.h"
#include "fake-node.h"

#define APP_2 "containers: [{name: app, image: 'app:2'}], "
#define LABELS_VOLUME \
        DATA_VOLUME("downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}")

static void start_with_web(void) {
        start_agent("");
        apply_pod("web", APP());
        expect_pod("web", "Running: app=Ready");
        fake_calls_clear();
}

static void test_labels_change_in_place(void) {
        start_agent("");
        apply_file("web", pod_manifest("web", "labels: {tier: a}", APP(MOUNTS_DATA) LABELS_VOLUME));
        fake_calls_clear();
        apply_file("web", pod_manifest("web", "labels: {tier: b}", APP(MOUNTS_DATA) LABELS_VOLUME));

        expect_field("web", "metadata.labels.tier", "b");
        expect_file(TEXT("%s/labels", container_mount("web/app", "/data")), "tier=\"b\"");
        restart_agent();
        expect_no_calls();
}

static void test_spelled_out_default_and_new_file_name_change_nothing(void) {
        start_with_web();
        apply_pod("web", "restartPolicy: Always, " APP());
        assert_int_equal(rename(MANIFESTS "/web.yaml", MANIFESTS "/other.yaml"), 0);
        run_for(15);
        expect_no_calls();
}

static void test_new_spec_replaces_the_pod(void) {
        const char *old_directory;

        start_with_web();
        old_directory = pod_directory("web");
        apply_pod("web", APP_2);
        run_for(2);

        expect_call_order("PullImage app:2", "StopContainer", "RemovePodSandbox", "RunPodSandbox",
                          "StartContainer");
        expect_field("web", "status.containerStatuses.app.image", "app:2");
        assert_string_not_equal(pod_directory("web"), old_directory);
        assert_false(file_exists(old_directory));
}

static void test_old_pod_runs_until_the_new_image_is_there(void) {
        start_with_web();
        fake_registry_set("app:2", false);
        apply_pod("web", APP_2);
        run_for(60);
        restart_agent();
        expect_calls("StopContainer", "");
        expect_pod("web", "Running: app=Ready");
        expect_contains(json_at(get_pod("web"), "status.message"), "app:2");

        fake_registry_set("app:2", true);
        run_for(60);
        expect_field("web", "status.containerStatuses.app.image", "app:2");
        expect_running("web/app");
}

static void test_edit_that_is_taken_back_leaves_the_pod_alone(void) {
        start_with_web();
        fake_registry_set("app:2", false);
        apply_pod("web", APP_2);
        apply_pod("web", APP());
        fake_registry_set("app:2", true);
        run_for(60);
        expect_calls("StopContainer", "");
        expect_field("web", "status.message", NULL);
}

static void test_old_pod_runs_while_the_new_one_could_not_start(void) {
        static const struct {
                const char *spec, *words;
        } cases[] = {
                { APP("envFrom: [{configMapRef: {name: absent-map}}]"), "absent-map" },
                { APP(MOUNTS_DATA) DATA_VOLUME("secret: {secretName: absent-secret}"), "absent-secret" },
                { APP(MOUNTS_DATA) DATA_VOLUME("hostPath: {path: /absent-path, type: Directory}"),
                  "/absent-path" },
                { APP(RESOURCES(REQUESTS("cpu: 64"))), "cpu" },
                { "priorityClassName: absent-class, " APP(), "absent-class" },
        };

        start_with_web();
        FOREACH_ITEM(c, CASES(cases)) {
                apply_pod("web", c->spec);
                run_for(15);
                expect_calls("StopContainer", "");
                expect_contains(json_at(get_pod("web"), "status.message"), c->words);
        }
}

static void test_waiting_edit_goes_ahead_once_its_object_exists(void) {
        start_with_web();
        apply_pod("web", APP("envFrom: [{configMapRef: {name: settings}}]"));
        apply_file("settings", POLICY("v1", "ConfigMap", "settings", "data: {mode: fast}"));
        run_for(2);
        expect_text("variable", container_variable("web/app", "mode"), "fast");
}

static void test_broken_file_keeps_its_last_good_pod(void) {
        start_with_web();
        apply_file("web", "apiVersion: v1\nkind: Pod\nspec: [\n");
        run_for(30);
        restart_agent();
        run_for(30);
        expect_no_calls();

        reboot_node();
        start_agent_again();
        expect_pod("web", "Running: app=Ready(1)");
}

#define SIZED(memory)                                                                              \
        APP(MOUNTS_DATA RESOURCES("requests: {memory: " memory "}, limits: {memory: " memory "}")) \
        DATA_VOLUME("emptyDir: {}")

static void test_new_amounts_change_in_place(void) {
        const char *directory;

        start_agent("");
        apply_pod("web", SIZED("100Mi"));
        directory = pod_directory("web");
        fake_calls_clear();
        apply_pod("web", SIZED("200Mi"));
        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "209715200");

        restart_agent();
        expect_text("directory", pod_directory("web"), directory);
        expect_text("calls", fake_calls(NULL), "UpdateContainerResources web/app");
}

static void test_resize_waits_for_room(void) {
        start_agent("");
        apply_pod("web", SIZED("1Gi"));
        apply_pod("big", SIZED("10Gi"));
        apply_pod("web", SIZED("8Gi"));
        expect_contains(json_at(get_pod("web"), "status.message"), "The last good version runs on");
        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "1073741824");

        remove_file("big");
        run_for(5);
        expect_text("memory.max", pod_cgroup_value("web", "memory.max"), "8589934592");
        expect_calls("StopPodSandbox", "big");
}

static void test_removed_limit_replaces_the_pod(void) {
        start_agent("");
        apply_pod("web", SIZED("100Mi"));
        apply_pod("web",
                  APP(MOUNTS_DATA RESOURCES("requests: {memory: 100Mi}")) DATA_VOLUME("emptyDir: {}"));
        run_for(5);
        expect_calls("RunPodSandbox", "web web");
}

static bool has_events(int inotify_fd) {
        char events[4 * KIB];

        return read(inotify_fd, events, sizeof(events)) > 0;
}

static void test_an_edit_reads_no_other_file_and_a_reload_reads_all(void) {
        _cleanup_close_ int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        struct stat st;

        start_with_web();
        assert_int_equal(stat(MANIFESTS "/web.yaml", &st), 0);
        assert_true(inotify_add_watch(fd, MANIFESTS "/web.yaml", IN_OPEN) >= 0);

        /* While the file is new, a second write might not change its timestamp. */
        fake_clock_step_realtime(st.st_ctim.tv_sec * USEC_PER_SEC - clock_realtime());
        apply_pod("first", APP());
        assert_true(has_events(fd));

        run_for(10);
        apply_pod("second", APP());
        (void) has_events(fd);
        apply_pod("third", APP());
        assert_false(has_events(fd));

        reload_agent("");
        assert_true(has_events(fd));

        apply_pod("web", APP_2);
        run_for(2);
        expect_field("web", "status.containerStatuses.app.image", "app:2");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_labels_change_in_place),
                AGENT_TEST(test_spelled_out_default_and_new_file_name_change_nothing),
                AGENT_TEST(test_new_spec_replaces_the_pod),
                AGENT_TEST(test_old_pod_runs_until_the_new_image_is_there),
                AGENT_TEST(test_edit_that_is_taken_back_leaves_the_pod_alone),
                AGENT_TEST(test_old_pod_runs_while_the_new_one_could_not_start),
                AGENT_TEST(test_waiting_edit_goes_ahead_once_its_object_exists),
                AGENT_TEST(test_broken_file_keeps_its_last_good_pod),
                AGENT_TEST(test_new_amounts_change_in_place),
                AGENT_TEST(test_resize_waits_for_room),
                AGENT_TEST(test_removed_limit_replaces_the_pod),
                AGENT_TEST(test_an_edit_reads_no_other_file_and_a_reload_reads_all),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
