/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CSI volumes when a call fails, or the agent, the driver, the API server or the node goes away. */
#include <sys/mount.h>

#include "csi-scene.h"

#define ROUNDS 200
#define DEVICES "/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices"
#define POD_WITH_EMPTY_DIR                                                             \
        APP("volumeMounts: [{name: data, mountPath: /d}, {name: tmp, mountPath: /t}]") \
        "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: tmp, emptyDir: {}}]"

static void inject(const char *method, FakeCsiFault fault) {
        fake_csi.faulty_method = method;
        fake_csi.fault = fault;
}

static void test_final_failure_leaves_nothing_to_undo(void) {
        start_scene("");
        inject("Stage", CSI_FAULT_REFUSE);
        run_pod("db", CLAIM_POD);
        expect_text(
                "event", event_message("db", "FailedMount"),
                "MountVolume.MountDevice failed for volume \"pv\" : rpc error: code = Internal desc = injected fault");
        expect_text("call", volume_field("call"), "NodeStageVolume");
        (void) fake_csi_take_calls();

        inject(NULL, CSI_FAULT_NONE);
        cluster_delete_pod("db", 1);
        run_for(1);
        expect_csi_calls("");
        run_for(5);
        expect_no_volume_left();
}

static void test_call_that_timed_out_is_undone(void) {
        start_scene("");
        inject("Publish", CSI_FAULT_LOST_ANSWER);
        run_pod("db", CLAIM_POD);
        expect_text("call", volume_field("call"), "NodePublishVolume");

        /* The call may still be at work, so nothing is undone before its deadline. */
        delete_pod("db");
        expect_csi_calls("Stage Publish");
        assert_non_null(cluster_get("pods/db"));
        run_for(120);
        expect_csi_calls("Unpublish Unstage");
        expect_no_volume_left();
}

static void test_final_failure_does_not_cancel_an_uncertain_one(void) {
        start_scene("");
        inject("Stage", CSI_FAULT_ABORT);
        run_pod("db", CLAIM_POD);
        inject("Stage", CSI_FAULT_REFUSE);
        run_for(30);
        delete_pod("db");
        expect_no_volume_left();
}

static void test_volume_stays_in_use_until_it_is_unstaged(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        inject("Unstage", CSI_FAULT_ABORT);
        delete_pod("db");
        assert_null(cluster_get("pods/db"));
        restart_agent();
        run_for(300);
        assert_true(is_in_use());
        expect_text("state", volume_field("state"), "Unstaging");
        expect_text("call", volume_field("call"), "NodeUnstageVolume");

        inject(NULL, CSI_FAULT_NONE);
        run_for(130);
        expect_no_volume_left();
}

static void test_files_of_a_volume_that_stays_mounted_are_not_deleted(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        write_file(TEXT("%s/table", target_of("db")), "rows");
        inject("Unpublish", CSI_FAULT_LIE);
        delete_pod("db");
        run_for(60);
        expect_contains(volume_field("message"), "is still mounted");
        expect_file(TEXT("%s/table", target_of("db")), "rows");
        assert_true(is_in_use());
}

static void test_files_under_a_mount_point_are_not_deleted(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        assert_int_equal(umount(target_of("db")), 0);
        write_file(TEXT("%s/table", target_of("db")), "rows");
        delete_pod("db");
        run_for(60);
        expect_contains(volume_field("message"), "not empty");
        expect_file(TEXT("%s/table", target_of("db")), "rows");
}

static void test_no_container_starts_on_a_lost_mount(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        assert_int_equal(umount(target_of("db")), 0);
        inject("Publish", CSI_FAULT_LIE);
        container_exit("db/app", 1);
        run_for(30);
        expect_running("");

        inject(NULL, CSI_FAULT_NONE);
        run_for(60);
        expect_running("db/app");
        assert_true(mount_exists(target_of("db")));
}

static void test_republishing_does_not_hide_a_lost_mount(void) {
        cluster_apply("csidrivers/" FAKE_DRIVER, "spec: {requiresRepublish: true}");
        start_scene("");
        run_pod("db", CLAIM_POD);
        assert_int_equal(umount(target_of("db")), 0);
        inject("Publish", CSI_FAULT_LIE);
        run_for(130);
        container_exit("db/app", 1);
        run_for(30);
        expect_running("");
}

static void test_volume_of_a_pod_with_a_damaged_data_file_is_not_unstaged(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        const char *target = target_of("db");

        stop_agent();
        write_file(TEXT("%s/volumes/kubernetes.io~csi/pv/vol_data.json", pod_directory("db")), "");
        cluster_remove("pods/db");
        start_agent_again();
        run_for(60);
        expect_csi_calls("Stage Publish");
        expect_contains(volume_field("message"), target);

        assert_int_equal(umount(target), 0);
        run_for(130);
        expect_no_volume_left();
}

/* A kubelet leaves one if it cannot get the volume's Secret. */
static void test_stray_directory_keeps_no_volume_attached(void) {
        start_scene("");
        assert_int_equal(directory_make("/var/lib/kubelet/pods/old/volumes/kubernetes.io~csi/pv", 0750), 0);
        run_pod("db", CLAIM_POD);
        delete_pod("db");
        assert_false(is_in_use());
}

static void test_data_file_of_a_kubelet_is_kept(void) {
        const char *text = "{\"driverName\":\"" FAKE_DRIVER
                           "\",\"volumeHandle\":\"disk1\",\"seLinuxMountContext\":\"c\"}";

        start_scene("");
        run_pod("db", CLAIM_POD);
        const char *data = TEXT("%s/volumes/kubernetes.io~csi/pv/vol_data.json", pod_directory("db"));

        write_file(data, text);
        restart_agent();
        run_for(5);
        expect_csi_calls("Stage Publish Stage Publish");
        expect_file(data, text);
}

static void test_hung_driver_holds_up_only_its_pods(void) {
        start_scene("");
        run_pod("db", POD_WITH_EMPTY_DIR);
        const char *scratch = TEXT("%s/volumes/kubernetes.io~empty-dir/tmp", pod_directory("db"));

        assert_true(file_exists(scratch));
        inject("Unpublish", CSI_FAULT_HANG);
        delete_pod("db");
        assert_false(file_exists(scratch));

        for (int i = 0; i < 10; i++)
                cluster_add_pod(TEXT("waiting%i", i), CLAIM_POD);
        cluster_add_pod("web", APP());
        run_for(1);
        expect_running("web/app");
}

static void test_volume_is_unstaged_although_another_of_its_pod_cannot_be_removed(void) {
        start_scene("");
        run_pod("db", POD_WITH_EMPTY_DIR);
        const char *foreign = TEXT("%s/volumes/kubernetes.io~empty-dir/tmp/sub", pod_directory("db"));

        assert_int_equal(directory_make(foreign, 0755), 0);
        assert_int_equal(mount("tmpfs", foreign, "tmpfs", 0, NULL), 0);
        delete_pod("db");
        expect_csi_calls("Stage Publish Unpublish Unstage");
        assert_false(is_in_use());
        assert_true(mount_exists(foreign));
}

/* A raw block volume of the PersistentVolume "pv" that a kubelet has staged. */
static void leave_block_volume(const char *handle) {
        write_file(DEVICES "/pv/data/vol_data.json",
                   TEXT("{\"driverName\":\"" FAKE_DRIVER "\",\"volumeHandle\":\"%s\"}", handle));
        assert_int_equal(directory_make(DEVICES "/staging/pv", 0750), 0);
}

static void test_block_volume_without_its_link_is_unpublished(void) {
        leave_block_volume("disk1");
        write_file(DEVICES "/publish/pv/one", "");
        write_file(DEVICES "/publish/pv/both", "");
        write_file(DEVICES "/pv/dev/both", "");
        write_file(DEVICES "/pv/dev/other", "");
        start_scene("");
        run_for(60);
        expect_csi_calls("Unpublish Unpublish Unpublish Unstage");
        assert_false(file_exists(DEVICES "/pv"));
}

static void test_block_volume_waits_for_an_earlier_one_of_its_name(void) {
        leave_block_volume("old-disk");
        inject("Unstage", CSI_FAULT_REFUSE);
        start_scene("volumeMode: Block");
        cluster_apply("persistentvolumeclaims/data", "spec: {volumeMode: Block}");
        run_pod("db", APP("volumeDevices: [{name: data, devicePath: /dev/data}]")
                              DATA_VOLUME("persistentVolumeClaim: {claimName: data}"));
        run_for(130);
        assert_null(fake_csi_request("Stage"));
        expect_contains(event_message("db", "FailedMount"), "with the same name");

        /* The fake driver has no device to publish. */
        inject("Publish", CSI_FAULT_HANG);
        run_for(130);
        expect_contains(fake_csi_take_calls(), "Unstage Stage Publish");
}

static void test_figures_go_while_the_call_for_them_hangs(void) {
        cluster_apply("csidrivers/" FAKE_DRIVER, "spec: {requiresRepublish: true}");
        fake_csi.capabilities.has[CSI_GET_VOLUME_STATS] = true;
        start_scene("");
        run_pod("db", CLAIM_POD);
        expect_text("used", volume_field("usedBytes"), "300");

        inject("GetVolumeStats", CSI_FAULT_HANG);
        for (int i = 0; i < 10; i++) {
                cluster_apply(NODE, TEXT("metadata: {labels: {round: r%i}}", i));
                run_for(30);
        }
        assert_null(volume_field("usedBytes"));
}

static void test_shutdown_does_not_wait_for_a_volume_that_was_stuck_before(void) {
        start_scene("");
        reload_agent("shutdownGracePeriod: 30s");
        run_pod("db", CLAIM_POD);
        inject("Unstage", CSI_FAULT_REFUSE);
        delete_pod("db");
        logind_announce(true);
        run_for(5);
        assert_true(logind.is_released);
}

static void test_secret_is_not_quoted(void) {
        cluster_apply("secrets/key", "data: {password: b3Blbi1zZXNhbWU=}");
        start_scene("csi: {nodeStageSecretRef: {namespace: default, name: key}}");
        fake_csi.refusal = "mount -o password=open-sesame failed";
        inject("Stage", CSI_FAULT_REFUSE);
        run_pod("db", CLAIM_POD);
        expect_contains(event_message("db", "FailedMount"), "password=[redacted] failed");
        assert_null(strstr(agent_log(), "sesame"));
}

static void test_corrected_persistent_volume_is_used(void) {
        start_scene("csi: {nodeStageSecretRef: {namespace: default, name: typo}}");
        run_pod("db", CLAIM_POD);
        expect_running("");
        cluster_apply("persistentvolumes/pv", "spec: {csi: {nodeStageSecretRef: null}}");
        run_for(260);
        expect_running("db/app");
}

static void test_container_restarts_without_driver_and_api_server(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        stop_agent();
        fake_csi_set_registered(false);
        fake_cluster_set_up(false);
        start_agent_again();
        container_exit("db/app", 1);
        run_for(5);
        expect_pod("db", "Running: app=Ready(1)");
        expect_csi_calls("Stage Publish");

        fake_cluster_set_up(true);
        fake_csi_set_registered(true);
        run_for(5);
        expect_csi_calls("Stage Publish");
        expect_pod("db", "Running: app=Ready(1)");
}

static void test_pod_waits_for_its_volume_after_a_reboot(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        reboot_node();
        fake_csi_set_registered(false);
        start_agent_again();
        run_for(400);
        expect_running("");
        assert_true(is_in_use());

        fake_csi_set_registered(true);
        run_for(20);
        expect_running("db/app");
        expect_csi_calls("Stage Publish Stage Publish");
}

static void test_volume_without_pod_or_record_is_taken_down_only_once_pods_are_listed(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        const char *record = pod_record_path("db");

        stop_agent();
        assert_int_equal(unlink(record), 0);
        cluster_remove("pods/db");
        fake_cluster_set_up(false);
        start_agent_again();
        run_for(400);
        expect_csi_calls("Stage Publish");

        fake_cluster_set_up(true);
        run_for(40);
        expect_csi_calls("Unpublish Unstage");
        expect_no_volume_left();
}

/* A kubelet does not sync that file. */
static void test_data_file_that_a_power_cut_emptied(void) {
        start_scene("");
        run_pod("db", CLAIM_POD);
        const char *data = TEXT("%s/volumes/kubernetes.io~csi/pv/vol_data.json", pod_directory("db"));

        reboot_node();
        write_file(data, "");
        cluster_remove("pods/db");
        start_agent_again();
        run_for(60);
        expect_no_volume_left();
}

static unsigned draw(uint64_t *seed, unsigned count) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        return (unsigned) (*seed >> 33) % count;
}

/* Runs in small steps, and checks after each what must always hold. */
static void run_watched(unsigned tenths) {
        while (tenths-- > 0) {
                run_for(tenths > 20 ? 5 : 0.1);
                if (fake_csi_mount_count("disk1") > 0 && !is_in_use())
                        fail_msg("the volume is mounted, and could be detached");
                for (unsigned i = 0; i < 2; i++)
                        if (strstr(fake_running_names(), TEXT("p%u/", i)) &&
                            cluster_get(TEXT("pods/p%u", i)))
                                expect_file(TEXT("%s/table", target_of(TEXT("p%u", i))), "rows");
        }
}

static void disturb(uint64_t *seed) {
        static const char *const methods[] = { "GetCapabilities", "Stage", "Publish", "Unpublish",
                                               "Unstage" };
        const char *pod = TEXT("p%u", draw(seed, 2));

        inject(methods[draw(seed, ELEMENTSOF(methods))], (FakeCsiFault) draw(seed, CSI_FAULT_LIE));
        if (cluster_get(TEXT("pods/%s", pod)))
                cluster_delete_pod(pod, 1);
        else
                cluster_add_pod(pod, CLAIM_POD);
        run_watched(draw(seed, 25));

        switch (draw(seed, 5)) {
        case 0:
                restart_agent();
                break;
        case 1:
                reboot_node();
                start_agent_again();
                break;
        case 2:
                fake_csi_set_registered(false);
                run_watched(draw(seed, 25));
                fake_csi_set_registered(true);
                break;
        case 3:
                fake_cluster_set_up(false);
                run_watched(draw(seed, 25));
                fake_cluster_set_up(true);
                break;
        default:
                break;
        }
        run_watched(draw(seed, 50));
}

static void test_seeded_faults(void) {
        uint64_t seed = strtoull(getenv("KEELET_SEED") ?: "", NULL, 10);

        write_file(FAKE_DISKS "/disk1/table", "rows");
        start_scene("");
        for (unsigned round = 1; round <= ROUNDS; round++) {
                disturb(&seed);
                if (round % 10 != 0)
                        continue;

                inject(NULL, CSI_FAULT_NONE);
                for (unsigned i = 0; i < 2; i++)
                        if (cluster_get(TEXT("pods/p%u", i)))
                                cluster_delete_pod(TEXT("p%u", i), 1);
                run_for(400);
                expect_no_volume_left();
                expect_file(FAKE_DISKS "/disk1/table", "rows");
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_final_failure_leaves_nothing_to_undo),
                AGENT_TEST(test_call_that_timed_out_is_undone),
                AGENT_TEST(test_final_failure_does_not_cancel_an_uncertain_one),
                AGENT_TEST(test_volume_stays_in_use_until_it_is_unstaged),
                AGENT_TEST(test_files_of_a_volume_that_stays_mounted_are_not_deleted),
                AGENT_TEST(test_files_under_a_mount_point_are_not_deleted),
                AGENT_TEST(test_no_container_starts_on_a_lost_mount),
                AGENT_TEST(test_republishing_does_not_hide_a_lost_mount),
                AGENT_TEST(test_volume_of_a_pod_with_a_damaged_data_file_is_not_unstaged),
                AGENT_TEST(test_stray_directory_keeps_no_volume_attached),
                AGENT_TEST(test_data_file_of_a_kubelet_is_kept),
                AGENT_TEST(test_hung_driver_holds_up_only_its_pods),
                AGENT_TEST(test_volume_is_unstaged_although_another_of_its_pod_cannot_be_removed),
                AGENT_TEST(test_block_volume_without_its_link_is_unpublished),
                AGENT_TEST(test_block_volume_waits_for_an_earlier_one_of_its_name),
                AGENT_TEST(test_figures_go_while_the_call_for_them_hangs),
                AGENT_TEST(test_shutdown_does_not_wait_for_a_volume_that_was_stuck_before),
                AGENT_TEST(test_secret_is_not_quoted),
                AGENT_TEST(test_corrected_persistent_volume_is_used),
                AGENT_TEST(test_container_restarts_without_driver_and_api_server),
                AGENT_TEST(test_pod_waits_for_its_volume_after_a_reboot),
                AGENT_TEST(test_volume_without_pod_or_record_is_taken_down_only_once_pods_are_listed),
                AGENT_TEST(test_data_file_that_a_power_cut_emptied),
                AGENT_TEST(test_seeded_faults),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
