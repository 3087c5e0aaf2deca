/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iSCSI and Fibre Channel volumes in a pod's life. tests/e2e/test_scsi.py has the devices. */
#include <sys/mount.h>

#include "base/file.h"
#include "csi/report.h"
#include "fake-node.h"
#include "fake-scsi.h"

#define NODE "nodes/" FAKE_NODE_NAME
#define IQN "iqn.2001-04.com.example:disks"
#define ISCSI(lun, fields) "iscsi: {targetPortal: 192.0.2.9, iqn: '" IQN "', lun: " #lun ", " fields "}"
#define CHAP "chapAuthSession: true, secretRef: {name: chap}"
#define USER(source) APP(MOUNTS_DATA) DATA_VOLUME(source)
#define UNIQUE_NAME(lun) "kubernetes.io/iscsi/192.0.2.9:" IQN ":" #lun
#define DEVICE_MOUNT \
        "/var/lib/kubelet/plugins/kubernetes.io/iscsi/iface-default/192.0.2.9:3260-" IQN "-lun-1"

static const char *pod_mount(const char *pod) {
        return TEXT("%s/volumes/kubernetes.io~iscsi/data", pod_directory(pod));
}

static const char *volume_message(void) {
        return json_at(keep_json(csi_manager_report(agent.csi)), "items.0.message");
}

static bool is_listed(const char *name) {
        return json_has_string(json_object_get(json_object_get(cluster_get(NODE), "status"), "volumesInUse"),
                               name);
}

static void attach_both(void) {
        cluster_apply(NODE, "status: {volumesAttached: [{name: '" UNIQUE_NAME(1) "'}, {name: '" UNIQUE_NAME(
                                    2) "'}]}");
        run_for(5);
}

static void test_pods_share_the_device_mount(void) {
        start_agent("");
        apply_pod("a", USER(ISCSI(1, "")));
        apply_pod("b", USER(ISCSI(1, "readOnly: true")));
        run_for(5);
        expect_pod("b", "Running: app=Ready");
        write_file(TEXT("%s/file", pod_mount("a")), "x");
        expect_file(TEXT("%s/file", pod_mount("b")), "x");
        assert_int_equal(file_write(TEXT("%s/file", pod_mount("b")), "y"), -EROFS);

        restart_agent();
        remove_file("a");
        run_for(60);
        expect_file(DEVICE_MOUNT "/file", "x");
        assert_int_equal(fake_scsi.n_mounted, 1);

        remove_file("b");
        run_for(60);
        assert_int_equal(access(DEVICE_MOUNT, F_OK), -1);
        expect_nothing_left();
}

static void test_a_mount_that_has_gone_is_made_again(void) {
        start_agent("");
        apply_pod("a", USER(ISCSI(1, "")));
        run_for(5);
        assert_int_equal(umount(pod_mount("a")) ?: umount(DEVICE_MOUNT), 0);

        apply_pod("b", USER(ISCSI(1, "")));
        run_for(5);
        assert_int_equal(fake_scsi.n_mounted, 2);
        assert_true(mount_exists(pod_mount("a")) && mount_exists(pod_mount("b")));
}

static void test_a_mount_without_a_pod_goes_once_the_pods_are_known(void) {
        assert_int_equal(directory_make(DEVICE_MOUNT, 0750) ?: mount("disk", DEVICE_MOUNT, "tmpfs", 0, NULL),
                         0);
        cluster_apply(NODE, "status: {volumesInUse: ['" UNIQUE_NAME(1) "']}");
        fake_cluster_set_up(false);
        start_agent_in_cluster("");
        run_for(600);
        assert_true(mount_exists(DEVICE_MOUNT));

        fake_scsi.is_busy = true;
        fake_cluster_set_up(true);
        run_for(600);
        assert_int_equal(fake_scsi.n_unmounted, 1);
        assert_true(is_listed(UNIQUE_NAME(1)));

        fake_scsi.is_busy = false;
        run_for(200);
        assert_false(is_listed(UNIQUE_NAME(1)));
}

static void test_an_assigned_pod_waits_for_the_controller(void) {
        start_agent_in_cluster("");
        cluster_add_pod("a", USER(ISCSI(1, "")));
        cluster_add_pod("b", USER(ISCSI(2, "")));
        run_for(30);
        assert_true(is_listed(UNIQUE_NAME(1)) && is_listed(UNIQUE_NAME(2)));
        expect_contains(volume_message(), "volumesAttached");
        assert_int_equal(fake_scsi.n_mounted, 0);

        attach_both();
        expect_pod("a", "Running: app=Ready");
        restart_agent();
        run_for(60);
        assert_true(is_listed(UNIQUE_NAME(1)) && is_listed(UNIQUE_NAME(2)));

        /* Another node may be waiting for this volume, while this one keeps the other. */
        cluster_delete_pod("a", 1);
        run_for(10);
        assert_true(!is_listed(UNIQUE_NAME(1)) && is_listed(UNIQUE_NAME(2)));
}

static void test_a_static_pod_does_not_wait_for_the_controller(void) {
        start_agent_in_cluster("");
        apply_pod("a", USER("fc: {wwids: ['3600']}"));
        run_for(5);
        expect_pod("a", "Running: app=Ready");
        assert_true(mount_exists(TEXT("%s/volumes/kubernetes.io~fc/data", pod_directory("a"))));
        assert_false(is_listed("kubernetes.io/fc/[3600]"));
}

static void test_one_disk_is_not_mounted_through_two_interfaces(void) {
        start_agent("");
        apply_pod("a", USER(ISCSI(1, "")));
        apply_pod("b", USER(ISCSI(1, "iscsiInterface: other")));
        run_for(60);
        assert_int_equal(fake_scsi.n_mounted, 1);

        remove_file("a");
        run_for(60);
        expect_pod("b", "Running: app=Ready");
}

static void test_a_persistent_volume_with_chap(void) {
        start_agent_in_cluster("");
        cluster_apply("persistentvolumeclaims/data", "{spec: {volumeName: pv}, status: {phase: Bound}}");
        cluster_apply("persistentvolumes/pv",
                      TEXT("spec: {claimRef: {uid: %s}, " ISCSI(1, CHAP) "}",
                           json_at(cluster_get("persistentvolumeclaims/data"), "metadata.uid")));
        cluster_add_pod("a", USER("persistentVolumeClaim: {claimName: data}"));
        attach_both();
        expect_contains(event_message("a", "FailedMount"), "Secret");

        cluster_apply("secrets/chap", "data: {node.session.auth.password: c2VzYW1l}");
        run_for(30);
        expect_pod("a", "Running: app=Ready");
        expect_text("password", fake_scsi.password, "sesame");
        assert_true(mount_exists(TEXT("%s/volumes/kubernetes.io~iscsi/pv", pod_directory("a"))));
}

static void test_a_static_pod_in_a_cluster_has_no_secret(void) {
        start_agent_in_cluster("");
        apply_pod("a", USER(ISCSI(1, CHAP)));
        run_for(5);
        expect_contains(json_at(get_pod("a"), "status.message"), "iscsi.secretRef");
        assert_int_equal(fake_scsi.n_mounted, 0);
}

static void test_an_assigned_pod_cannot_name_a_path(void) {
        start_agent_in_cluster("");
        cluster_add_pod("a", USER("fc: {wwids: ['../../../pods']}"));
        run_for(5);
        expect_contains(json_at(get_pod("a"), "status.message"), "fc.wwids");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pods_share_the_device_mount),
                AGENT_TEST(test_a_mount_that_has_gone_is_made_again),
                AGENT_TEST(test_a_mount_without_a_pod_goes_once_the_pods_are_known),
                AGENT_TEST(test_an_assigned_pod_waits_for_the_controller),
                AGENT_TEST(test_a_static_pod_does_not_wait_for_the_controller),
                AGENT_TEST(test_one_disk_is_not_mounted_through_two_interfaces),
                AGENT_TEST(test_a_persistent_volume_with_chap),
                AGENT_TEST(test_a_static_pod_in_a_cluster_has_no_secret),
                AGENT_TEST(test_an_assigned_pod_cannot_name_a_path),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
