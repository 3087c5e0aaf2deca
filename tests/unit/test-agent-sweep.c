/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods that are in the runtime and have no record: which are taken over, which are deleted, and which must
 * be left alone. See "When in doubt, do not destroy" in docs/internals/architecture.md. */
#include "base/file.h"
#include "fake-node.h"

#define KUBELET_UID "0123456789abcdef0123456789abcdef"

/* Leaves the runtime and the pods' directories as a kubelet would. */
static void stop_agent_and_lose_its_state(void) {
        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet"), 0);
        assert_int_equal(directory_remove("/run/keelet"), 0);
        fake_calls_clear();
}

static const char *start_with_data(void) {
        const char *file;

        start_agent("");
        apply_pod("web", APP_WITH_DATA);
        file = TEXT("%s/file", container_mount("web/app", "/data"));
        write_file(file, "data");
        fake_calls_clear();
        return file;
}

/* Past the second sweep. */
static void expect_untouched(const char *file) {
        run_for(330);
        expect_no_calls();
        expect_running("web/app");
        expect_file(file, "data");
}

static void test_pod_whose_record_was_lost_is_adopted(void) {
        const char *file = start_with_data();

        stop_agent_and_lose_its_state();
        start_agent_again();
        expect_untouched(file);
        expect_pod("web", "Running: app=Ready");
        assert_true(file_exists(pod_record_path("web")));
}

static void test_damaged_record_is_set_aside(void) {
        const char *file = start_with_data();

        stop_agent();
        write_file(pod_record_path("web"), "{\"version\": 1, \"pod");
        start_agent_again();
        expect_untouched(file);
        expect_pod("web", "Running: app=Ready");
        assert_true(file_exists(TEXT("%s.damaged", pod_record_path("web"))));
}

/* A kubelet derives a static pod's UID in another way, so that only the name leads to the manifest. */
static void leave_pod_of_kubelet(void) {
        start_agent("");
        apply_file("web", pod_manifest("web", "uid: " KUBELET_UID, APP()));
        stop_agent_and_lose_its_state();
        apply_pod("web", APP());
}

static void test_pod_of_a_file_that_only_a_kubelet_reads_is_kept(void) {
        leave_pod_of_kubelet();
        assert_int_equal(rename(MANIFESTS "/web.yaml", MANIFESTS "/web.yaml.bak"), 0);
        apply_pod("other", APP());
        start_agent_again();
        run_for(330);
        expect_calls("StopContainer", "");

        assert_int_equal(unlink(MANIFESTS "/web.yaml.bak"), 0);
        run_for(330);
        expect_running("other/app");
}

/* An old etcd that started again would make a cluster of its own in the emptied data directory. */
static void expect_nothing_starts_after_kubeadm_reset(const char *removed) {
        start_agent("");
        apply_pod("etcd", APP());
        stop_agent();
        fake_runtime_kill_all();
        assert_int_equal(directory_remove("/var/lib/kubelet/pods"), 0);
        assert_int_equal(directory_remove(removed), 0);
        fake_calls_clear();

        start_agent_again();
        run_for(30);
        expect_calls("RunPodSandbox", "");
        assert_null(get_pod("etcd"));
}

static void test_reset_that_removes_the_manifest(void) {
        expect_nothing_starts_after_kubeadm_reset(MANIFESTS "/etcd.yaml");
}

static void test_reset_that_removes_the_directory(void) {
        expect_nothing_starts_after_kubeadm_reset("/etc/kubernetes");
}

static void test_pod_of_a_kubelet_is_taken_over_under_its_uid(void) {
        leave_pod_of_kubelet();
        fake_sandbox("web")->created += 10 * USEC_PER_SEC;
        run_for(20);
        start_agent_again();
        restart_agent();

        expect_no_calls();
        expect_pod("web", "Running: app=Ready");
        expect_field("web", "metadata.uid", KUBELET_UID);
}

static void test_pod_that_is_older_than_its_manifest_gets_a_new_sandbox(void) {
        leave_pod_of_kubelet();
        run_for(20);
        apply_pod("web", APP("env: [{name: MODE, value: new}]"));
        start_agent_again();

        expect_call_order("StopContainer", "RunPodSandbox");
        expect_text("variable", container_variable("web/app", "MODE"), "new");
        expect_field("web", "metadata.uid", KUBELET_UID);
}

static void test_pod_that_no_manifest_names_is_stopped_gracefully(void) {
        (void) start_with_data();
        stop_agent_and_lose_its_state();
        remove_file("web");
        apply_file("settings", POLICY("v1", "ConfigMap", "settings", "data: {}"));
        start_agent_again();

        expect_calls("StopContainer", "web/app:30");
        expect_nothing_left();
}

/* It may be the mount point of a file system that is not mounted yet. */
static void test_unrecorded_pod_stays_while_the_directory_has_never_had_a_file(void) {
        const char *file = start_with_data();

        stop_agent_and_lose_its_state();
        remove_file("web");
        start_agent_again();
        expect_untouched(file);
}

static void test_unrecorded_pod_stays_while_a_manifest_is_broken(void) {
        const char *file = start_with_data();

        stop_agent_and_lose_its_state();
        apply_file("web", "kind: [\n");
        start_agent_again();
        expect_untouched(file);

        apply_pod("web", APP_WITH_DATA);
        expect_untouched(file);
        expect_pod("web", "Running: app=Ready");
}

static void test_unrecorded_pod_stays_while_the_directory_is_missing(void) {
        const char *file = start_with_data();

        stop_agent_and_lose_its_state();
        assert_int_equal(directory_remove(MANIFESTS), 0);
        start_agent_again();
        expect_untouched(file);
}

static void test_unrecorded_pod_stays_if_its_manifest_is_refused(void) {
        const char *file = start_with_data();

        stop_agent_and_lose_its_state();
        apply_pod("web", "priorityClassName: absent, " APP_WITH_DATA);
        start_agent_again();
        expect_untouched(file);
}

static void test_pod_stays_when_an_empty_directory_replaces_its_own(void) {
        const char *file = start_with_data();

        assert_int_equal(rename(MANIFESTS, "/etc/away"), 0);
        expect_untouched(file);
        assert_int_equal(directory_make(MANIFESTS, 0755), 0);
        restart_agent();
        expect_untouched(file);
}

static void test_pod_stays_when_the_configuration_names_another_directory(void) {
        const char *file = start_with_data();

        assert_int_equal(directory_make("/etc/other", 0755), 0);
        reload_agent("staticPodPath: /etc/other");
        restart_agent();
        expect_untouched(file);

        assert_true(standalone_forget_file(agent.standalone, MANIFESTS "/web.yaml"));
        run_for(2);
        expect_nothing_left();
}

static void test_sandbox_of_another_client_is_left_alone(void) {
        const char *file = start_with_data();

        stop_agent_and_lose_its_state();
        remove_file("web");
        apply_file("settings", POLICY("v1", "ConfigMap", "settings", "data: {}"));
        ((Cri__PodSandboxConfig *) fake_sandbox("web")->config)->n_annotations = 0;
        start_agent_again();
        expect_untouched(file);
        expect_pod("web", NULL);
}

static void test_stray_cgroup_is_removed_only_if_it_is_empty(void) {
        start_agent("");
        (void) fake_cgroup("/kubepods/besteffort/pod-empty");
        fake_cgroup("/kubepods/besteffort/pod-in-use")->tasks = 1;
        run_for(330);

        assert_false(file_exists("/sys/fs/cgroup/kubepods/besteffort/pod-empty"));
        assert_true(file_exists("/sys/fs/cgroup/kubepods/besteffort/pod-in-use"));
        assert_false(fake_cgroup_was_killed("/kubepods/besteffort/pod-in-use"));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pod_whose_record_was_lost_is_adopted),
                AGENT_TEST(test_damaged_record_is_set_aside),
                AGENT_TEST(test_pod_of_a_file_that_only_a_kubelet_reads_is_kept),
                AGENT_TEST(test_reset_that_removes_the_manifest),
                AGENT_TEST(test_reset_that_removes_the_directory),
                AGENT_TEST(test_pod_of_a_kubelet_is_taken_over_under_its_uid),
                AGENT_TEST(test_pod_that_is_older_than_its_manifest_gets_a_new_sandbox),
                AGENT_TEST(test_pod_that_no_manifest_names_is_stopped_gracefully),
                AGENT_TEST(test_unrecorded_pod_stays_while_the_directory_has_never_had_a_file),
                AGENT_TEST(test_unrecorded_pod_stays_while_a_manifest_is_broken),
                AGENT_TEST(test_unrecorded_pod_stays_while_the_directory_is_missing),
                AGENT_TEST(test_unrecorded_pod_stays_if_its_manifest_is_refused),
                AGENT_TEST(test_pod_stays_when_an_empty_directory_replaces_its_own),
                AGENT_TEST(test_pod_stays_when_the_configuration_names_another_directory),
                AGENT_TEST(test_sandbox_of_another_client_is_left_alone),
                AGENT_TEST(test_stray_cgroup_is_removed_only_if_it_is_empty),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
