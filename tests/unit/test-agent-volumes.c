/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When volumes are set up, kept and removed. */
#include <sys/mount.h>

#include "base/file.h"
#include "fake-node.h"

#define SETTINGS(mode) POLICY("v1", "ConfigMap", "settings", "data: {mode: " mode "}")

static const char *in_data(const char *name) {
        return TEXT("%s/%s", container_mount("web/app", "/data"), name);
}

static void test_empty_dir_outlasts_its_container_and_its_sandbox(void) {
        start_agent("");
        apply_pod("web", APP_WITH_DATA);
        write_file(in_data("file"), "data");

        container_exit("web/app", 1);
        run_for(1);
        sandbox_die("web");
        run_for(15);
        expect_pod("web", "Running: app=Ready(2)");
        expect_file(in_data("file"), "data");
}

static void test_volumes_go_when_the_pod_has_finished(void) {
        start_agent("");
        apply_pod("web", "restartPolicy: Never, " APP_WITH_DATA);
        write_file(in_data("file"), "data");
        container_exit("web/app", 0);
        run_for(1);
        assert_false(file_exists(in_data("")));
}

static void test_tmpfs_is_kept_by_a_restart_and_unmounted_by_a_deletion(void) {
        start_agent("");
        apply_pod("web", APP(MOUNTS_DATA) DATA_VOLUME("emptyDir: {medium: Memory, sizeLimit: 1Mi}"));
        assert_true(mount_exists(container_mount("web/app", "/data")));
        write_file(in_data("file"), "data");

        restart_agent();
        expect_file(in_data("file"), "data");
        remove_file("web");
        expect_nothing_left();
}

static void test_config_map_is_awaited_and_followed(void) {
        start_agent("");
        apply_pod("web", APP(MOUNTS_DATA) DATA_VOLUME("configMap: {name: settings}"));
        expect_contains(event_message("web", "FailedMount"), "settings");
        expect_calls("RunPodSandbox", "");

        apply_file("settings", SETTINGS("slow"));
        expect_file(in_data("mode"), "slow");
        apply_file("settings", SETTINGS("fast"));
        expect_file(in_data("mode"), "fast");

        remove_file("settings");
        expect_file(in_data("mode"), "fast");
        expect_pod("web", "Running: app=Ready");
}

static void test_secret_is_in_memory_and_comes_back_after_a_reboot(void) {
        start_agent("");
        apply_file("secret", POLICY("v1", "Secret", "db", "stringData: {password: correct-horse}"));
        apply_pod("web", APP(MOUNTS_DATA) DATA_VOLUME("secret: {secretName: db}"));
        expect_file(in_data("password"), "correct-horse");

        reboot_node();
        expect_file(in_data("password"), NULL);
        start_agent_again();
        expect_file(in_data("password"), "correct-horse");
}

static void test_host_path_is_awaited_and_never_deleted(void) {
        start_agent("");
        apply_pod("web", APP(MOUNTS_DATA) DATA_VOLUME("hostPath: {path: /srv/data, type: Directory}"));
        expect_contains(event_message("web", "FailedMount"), "/srv/data");

        write_file("/srv/data/file", "data");
        run_for(5);
        expect_file(in_data("file"), "data");
        remove_file("web");
        expect_nothing_left();
        expect_file("/srv/data/file", "data");
}

static void test_sub_path_is_unmounted_and_not_deleted(void) {
        write_file("/srv/data/part/file", "data");
        start_agent("");
        apply_pod("web", APP("volumeMounts: [{name: data, mountPath: /data, subPath: part}]")
                                 DATA_VOLUME("hostPath: {path: /srv/data}"));
        expect_file(in_data("file"), "data");

        remove_file("web");
        expect_nothing_left();
        expect_file("/srv/data/part/file", "data");
}

static void test_nothing_is_deleted_through_a_mount(void) {
        const char *target;

        write_file("/srv/data/file", "data");
        start_agent("");
        apply_pod("web", APP_WITH_DATA);
        target = in_data("mounted");
        assert_int_equal(directory_make(target, 0755), 0);
        assert_int_equal(mount("/srv/data", target, NULL, MS_BIND, NULL), 0);

        remove_file("web");
        run_for(60);
        expect_file("/srv/data/file", "data");
        expect_contains(agent_log(), target);

        assert_int_equal(umount(target), 0);
        run_for(60);
        expect_nothing_left();
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_empty_dir_outlasts_its_container_and_its_sandbox),
                AGENT_TEST(test_volumes_go_when_the_pod_has_finished),
                AGENT_TEST(test_tmpfs_is_kept_by_a_restart_and_unmounted_by_a_deletion),
                AGENT_TEST(test_config_map_is_awaited_and_followed),
                AGENT_TEST(test_secret_is_in_memory_and_comes_back_after_a_reboot),
                AGENT_TEST(test_host_path_is_awaited_and_never_deleted),
                AGENT_TEST(test_sub_path_is_unmounted_and_not_deleted),
                AGENT_TEST(test_nothing_is_deleted_through_a_mount),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
