/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CSI volumes when all goes well: what the driver is asked, and what the control plane is told. */
#include <sys/stat.h>

#include "csi-scene.h"

#define CSI_NODE "csinodes/" FAKE_NODE_NAME
#define INLINE_POD                               \
        APP(MOUNTS_DATA)                         \
        DATA_VOLUME("csi: {driver: " FAKE_DRIVER \
                    ", volumeAttributes: {a: b}, nodePublishSecretRef: {name: key}}")
#define VALUE(request, field, key) fake_csi_value((request)->field, (request)->n_##field, key)

static const char *node_ids(void) {
        return json_get_string(
                json_object_get(json_object_get(cluster_get(NODE), "metadata"), "annotations"),
                "csi.volume.kubernetes.io/nodeid");
}

static void test_driver_is_published_and_withdrawn(void) {
        fake_csi.zone = "a";
        start_scene("");
        expect_text("CSINode", json_at(cluster_get(CSI_NODE), "spec.drivers"),
                    "[{\"allocatable\":{\"count\":7},\"name\":\"" FAKE_DRIVER
                    "\",\"nodeID\":\"id-1\",\"topologyKeys\":[\"zone\"]}]");
        expect_text("owner", json_at(cluster_get(CSI_NODE), "metadata.ownerReferences.0.uid"),
                    json_at(cluster_get(NODE), "metadata.uid"));
        expect_text("label", json_at(cluster_get(NODE), "metadata.labels.zone"), "a");
        expect_text("annotation", node_ids(), "{\"" FAKE_DRIVER "\":\"id-1\"}");

        fake_csi_set_registered(false);
        run_for(2);
        expect_text("CSINode", json_at(cluster_get(CSI_NODE), "spec.drivers"), "[]");
        expect_text("label", json_at(cluster_get(NODE), "metadata.labels.zone"), "a");
        assert_null(node_ids());
}

static void test_entry_outlasts_a_restart_and_follows_the_driver(void) {
        start_scene("");
        stop_agent();
        fake_csi_set_registered(false);
        start_agent_again();
        run_for(10);
        expect_text("id", json_at(cluster_get(CSI_NODE), "spec.drivers.0.nodeID"), "id-1");

        fake_csi.node_id = "id-2";
        fake_csi_set_registered(true);
        run_for(2);
        expect_text("id", json_at(cluster_get(CSI_NODE), "spec.drivers.0.nodeID"), "id-2");
}

static void test_topology_that_contradicts_a_label_is_not_published(void) {
        fake_csi.zone = "a";
        cluster_apply(NODE, "metadata: {labels: {zone: b}}");
        start_scene("");
        expect_text("CSINode", json_at(cluster_get(CSI_NODE), "spec.drivers"), "[]");
        expect_contains(agent_log(), "zone=a, but the Node's label is \"b\"");

        cluster_apply(NODE, "metadata: {labels: {zone: null}}");
        run_for(2);
        expect_text("id", json_at(cluster_get(CSI_NODE), "spec.drivers.0.nodeID"), "id-1");
}

static void test_csi_node_of_an_earlier_node_is_replaced(void) {
        cluster_apply(CSI_NODE,
                      "{metadata: {ownerReferences: [{uid: old}]}, spec: {drivers: [{name: gone}]}}");
        start_agent_in_cluster("");
        expect_text("CSINode", json_at(cluster_get(CSI_NODE), "spec.drivers"), "[]");
}

static void test_life_of_a_volume(void) {
        start_agent_in_cluster("");
        fake_csi.on_set_up = check_in_use;
        add_claim("mountOptions: ['a,b'], csi: {volumeAttributes: {pool: fast}}");
        run_pod("db", CLAIM_POD);
        expect_contains(volume_field("message"), FAKE_DRIVER " is not registered");

        fake_csi_set_registered(true);
        run_for(125);
        assert_true(is_in_use());
        expect_contains(event_message("db", "FailedMount"), "waiting for it to be attached");
        expect_csi_calls("");
        expect_calls("RunPodSandbox", "");

        attach();
        run_for(1);
        expect_csi_calls("Stage Publish");
        expect_pod("db", "Running: app=Ready");
        expect_text("mount", fake_container("db/app")->config->mounts[0]->host_path, target_of("db"));

        const Csi__NodePublishVolumeRequest *request = fake_csi_request("Publish");
        expect_text("staging", request->staging_target_path, STAGING);
        expect_text("device", VALUE(request, publish_context, "device"), "sdb");
        expect_text("pool", VALUE(request, volume_context, "pool"), "fast");
        expect_int("context", (int64_t) request->n_volume_context, 1);
        expect_text("flags", request->volume_capability->mount->mount_flags[0], "a,b");
        expect_int("mode", request->volume_capability->access_mode->mode, 1);
        expect_file(TEXT("%.*s/vol_data.json", (int) (strlen(STAGING) - strlen("/globalmount")), STAGING),
                    "{\"driverName\":\"" FAKE_DRIVER "\",\"volumeHandle\":\"disk1\"}");

        write_file(TEXT("%s/table", target_of("db")), "rows");
        run_for(600);
        delete_pod("db");
        expect_csi_calls("Unpublish Unstage");
        expect_no_volume_left();
        expect_file(FAKE_DISKS "/disk1/table", "rows");
}

static void test_attachment_that_is_being_deleted_is_not_used(void) {
        start_scene("");
        cluster_apply(ATTACHMENT, "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}");
        run_pod("db", CLAIM_POD);
        expect_csi_calls("");
        expect_contains(event_message("db", "FailedMount"), "is being deleted");
}

static void test_pods_share_the_staging(void) {
        start_scene("");
        run_pod("a", CLAIM_POD);
        run_pod("b", CLAIM_POD);
        delete_pod("a");
        expect_csi_calls("Stage Publish Publish Unpublish");
        assert_true(is_in_use());
        delete_pod("b");
        expect_no_volume_left();
}

static void test_read_write_once_pod_admits_one_at_a_time(void) {
        fake_csi.capabilities.has[CSI_SINGLE_NODE_MULTI_WRITER] = true;
        start_scene("accessModes: [ReadWriteOncePod]");
        run_pod("a", CLAIM_POD);
        run_pod("b", CLAIM_POD);
        expect_running("a/app");
        expect_int("mode",
                   ((const Csi__NodePublishVolumeRequest *) fake_csi_request("Publish"))
                           ->volume_capability->access_mode->mode,
                   6);
        delete_pod("a");
        expect_running("b/app");
}

static void test_driver_without_staging_or_attachment(void) {
        fake_csi.capabilities = (CsiCapabilities){};
        cluster_apply("csidrivers/" FAKE_DRIVER, "spec: {attachRequired: false}");
        start_agent_in_cluster("");
        fake_csi_set_registered(true);
        add_claim("");
        run_pod("db", CLAIM_POD);
        expect_running("db/app");
        assert_false(is_in_use());
        delete_pod("db");
        expect_csi_calls("Publish Unpublish");
        expect_no_volume_left();
}

static void test_inline_volume_with_all_that_a_driver_can_ask_for(void) {
        start_scene("");
        cluster_apply("secrets/key", "data: {password: c2VzYW1l}");
        run_pod("db", "serviceAccountName: builder, " INLINE_POD);
        expect_contains(volume_field("message"), "Ephemeral");

        cluster_apply(
                "csidrivers/" FAKE_DRIVER,
                "spec: {volumeLifecycleModes: [Ephemeral], podInfoOnMount: true, requiresRepublish: true, tokenRequests: [{audience: vault, expirationSeconds: 600}]}");
        run_for(1);
        expect_running("db/app");

        const Csi__NodePublishVolumeRequest *request = fake_csi_request("Publish");
        const char *tokens = VALUE(request, volume_context, "csi.storage.k8s.io/serviceAccount.tokens");
        expect_text("id", request->volume_id,
                    TEXT("csi-%s", text_sha256(TEXT("%sdata", json_at(get_pod("db"), "metadata.uid"))).hex));
        expect_text("secret", VALUE(request, secrets, "password"), "sesame");
        expect_text("account", VALUE(request, volume_context, "csi.storage.k8s.io/serviceAccount.name"),
                    "builder");
        expect_text("ephemeral", VALUE(request, volume_context, "csi.storage.k8s.io/ephemeral"), "true");
        expect_contains(tokens, "{\"vault\":{\"token\":\"token of");

        run_for(125);
        expect_csi_calls("Publish Publish Publish");
        request = fake_csi_request("Publish");
        expect_text("tokens", VALUE(request, volume_context, "csi.storage.k8s.io/serviceAccount.tokens"),
                    tokens);
        run_for(420);
        request = fake_csi_request("Publish");
        assert_string_not_equal(VALUE(request, volume_context, "csi.storage.k8s.io/serviceAccount.tokens"),
                                tokens);

        delete_pod("db");
        expect_no_volume_left();
}

static void test_tokens_go_into_the_secrets_if_the_driver_asks(void) {
        const char *const key = "csi.storage.k8s.io/serviceAccount.tokens";

        cluster_apply("csidrivers/" FAKE_DRIVER,
                      "spec: {serviceAccountTokenInSecrets: true, tokenRequests: [{audience: vault}]}");
        start_scene("");
        run_pod("db", CLAIM_POD);

        const Csi__NodePublishVolumeRequest *request = fake_csi_request("Publish");
        expect_contains(VALUE(request, secrets, key), "{\"vault\":{\"token\":\"token of");
        assert_null(VALUE(request, volume_context, key));
}

static void test_generic_ephemeral_volume_must_belong_to_its_pod(void) {
        start_scene("");
        cluster_apply("persistentvolumeclaims/db-data", "{spec: {volumeName: pv}, status: {phase: Bound}}");
        cluster_apply("persistentvolumes/pv",
                      TEXT("spec: {claimRef: {uid: %s}}",
                           json_at(cluster_get("persistentvolumeclaims/db-data"), "metadata.uid")));
        run_pod("db", APP(MOUNTS_DATA) DATA_VOLUME("ephemeral: {volumeClaimTemplate: {spec: {}}}"));
        expect_csi_calls("");

        cluster_apply("persistentvolumeclaims/db-data",
                      TEXT("metadata: {ownerReferences: [{controller: true, uid: %s}]}",
                           json_at(cluster_get("pods/db"), "metadata.uid")));
        run_for(125);
        expect_running("db/app");
        delete_pod("db");
        expect_csi_calls("Stage Publish Unpublish Unstage");
        expect_no_volume_left();
}

/* Only group 0 exists in the test's user namespace, so the mode shows whether the fsGroup was applied. */
static bool applies_fs_group(const char *policy, const char *claim_fields) {
        struct stat st;

        write_file(FAKE_DISKS "/disk1/file", "");
        assert_int_equal(chmod(FAKE_DISKS "/disk1/file", 0600), 0);
        cluster_apply("csidrivers/" FAKE_DRIVER, TEXT("spec: {fsGroupPolicy: %s}", policy));
        run_pod("db", TEXT("securityContext: {fsGroup: 0}, " APP(MOUNTS_DATA)
                                   DATA_VOLUME("persistentVolumeClaim: {claimName: data, %s}"),
                           claim_fields));
        expect_running("db/app");
        delete_pod("db");
        assert_int_equal(stat(FAKE_DISKS "/disk1/file", &st), 0);
        return st.st_mode & S_IWGRP;
}

static void test_fs_group_policies(void) {
        start_scene("");
        assert_true(applies_fs_group("ReadWriteOnceWithFSType", ""));
        assert_false(applies_fs_group("None", ""));
        assert_false(applies_fs_group("File", "readOnly: true"));

        add_claim("accessModes: [ReadWriteMany]");
        assert_false(applies_fs_group("ReadWriteOnceWithFSType", ""));
        assert_true(applies_fs_group("File", ""));

        fake_csi.capabilities.has[CSI_VOLUME_MOUNT_GROUP] = true;
        assert_false(applies_fs_group("File", ""));
        expect_text("group",
                    ((const Csi__NodeStageVolumeRequest *) fake_csi_request("Stage"))
                            ->volume_capability->mount->volume_mount_group,
                    "0");
}

static void test_subpath_is_unmounted_first(void) {
        start_scene("");
        run_pod("db", APP("volumeMounts: [{name: data, mountPath: /d, subPath: part}]")
                              DATA_VOLUME("persistentVolumeClaim: {claimName: data}"));
        write_file(TEXT("%s/file", fake_container("db/app")->config->mounts[0]->host_path), "kept");
        delete_pod("db");
        expect_no_volume_left();
        expect_file(FAKE_DISKS "/disk1/part/file", "kept");
}

static void test_file_system_as_a_device_is_an_error(void) {
        start_scene("");
        run_pod("db", APP("volumeDevices: [{name: data, devicePath: /dev/d}]")
                              DATA_VOLUME("persistentVolumeClaim: {claimName: data}"));
        expect_contains(event_message("db", "Failed"),
                        "has volumeMode Filesystem, but is specified in volumeDevices");
}

static void grow_volume(void) {
        cluster_apply("persistentvolumes/pv", "spec: {capacity: {storage: 2Gi}}");
        cluster_apply(
                "persistentvolumeclaims/data",
                "status: {allocatedResources: {storage: 2Gi}, allocatedResourceStatuses: {storage: NodeResizePending}, conditions: [{type: FileSystemResizePending}]}");
}

static const char *claim_status(const char *path) {
        return json_at(cluster_get("persistentvolumeclaims/data"), TEXT("status.%s", path));
}

static void test_volume_grows_while_in_use(void) {
        fake_csi.capabilities.has[CSI_EXPAND_VOLUME] = true;
        start_scene("");
        run_pod("db", CLAIM_POD);
        grow_volume();
        run_for(200);
        expect_csi_calls("Stage Publish Expand");
        expect_int("bytes",
                   ((const Csi__NodeExpandVolumeRequest *) fake_csi_request("Expand"))
                           ->capacity_range->required_bytes,
                   2 * GIB);
        expect_text("capacity", claim_status("capacity.storage"), "2Gi");
        expect_text("conditions", claim_status("conditions"), "[]");
        assert_null(claim_status("allocatedResourceStatuses.storage"));
        assert_non_null(event_message("db", "FileSystemResizeSuccessful"));
}

static void test_pod_waits_for_an_expansion_unless_that_is_infeasible(void) {
        fake_csi.capabilities.has[CSI_EXPAND_VOLUME] = true;
        fake_csi.faulty_method = "Expand";
        fake_csi.fault = CSI_FAULT_REFUSE;
        start_scene("");
        grow_volume();
        run_pod("db", CLAIM_POD);
        expect_running("");
        expect_contains(claim_status("conditions.NodeResizeError.message"), "injected fault");

        fake_csi.refusal_code = GRPC_OUT_OF_RANGE;
        run_for(30);
        expect_text("status", claim_status("allocatedResourceStatuses.storage"), "NodeResizeInfeasible");
        expect_running("db/app");
}

static void test_shared_volume_grows_on_each_node(void) {
        fake_csi.capabilities.has[CSI_EXPAND_VOLUME] = true;
        start_scene("accessModes: [ReadWriteMany]");
        run_pod("db", CLAIM_POD);
        cluster_apply("persistentvolumes/pv", "spec: {capacity: {storage: 2Gi}}");
        cluster_apply("persistentvolumeclaims/data", "status: {capacity: {storage: 2Gi}}");
        run_for(200);
        expect_csi_calls("Stage Publish Expand");

        fake_csi.faulty_method = "Expand";
        fake_csi.fault = CSI_FAULT_REFUSE;
        cluster_apply("persistentvolumeclaims/data", "status: {capacity: {storage: 3Gi}}");
        run_pod("next", CLAIM_POD);
        expect_pod("next", "Running: app=Ready");
}

static void test_stats_and_health(void) {
        fake_csi.capabilities.has[CSI_GET_VOLUME_STATS] = fake_csi.capabilities.has[CSI_VOLUME_CONDITION] =
                true;
        start_scene("");
        run_pod("db", CLAIM_POD);
        expect_text("used", volume_field("usedBytes"), "300");
        expect_text("abnormal", volume_field("abnormal"), "false");

        fake_csi.is_abnormal = true;
        run_for(60);
        expect_contains(event_message("db", "VolumeConditionAbnormal"), "bad sectors");

        fake_csi.faulty_method = "GetVolumeStats";
        fake_csi.fault = CSI_FAULT_HANG;
        run_for(60);
        delete_pod("db");
        expect_no_volume_left();
}

static void test_shutdown_waits_for_the_unstaging(void) {
        start_scene("");
        reload_agent("shutdownGracePeriod: 30s");
        run_pod("db", CLAIM_POD);
        fake_csi.faulty_method = "Unstage";
        fake_csi.fault = CSI_FAULT_REFUSE;
        logind_announce(true);
        run_for(10);
        assert_false(logind.is_released);

        fake_csi.fault = CSI_FAULT_NONE;
        run_for(10);
        assert_true(logind.is_released);
        expect_int("mounts", fake_csi_mount_count("disk1"), 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_driver_is_published_and_withdrawn),
                AGENT_TEST(test_entry_outlasts_a_restart_and_follows_the_driver),
                AGENT_TEST(test_topology_that_contradicts_a_label_is_not_published),
                AGENT_TEST(test_csi_node_of_an_earlier_node_is_replaced),
                AGENT_TEST(test_life_of_a_volume),
                AGENT_TEST(test_attachment_that_is_being_deleted_is_not_used),
                AGENT_TEST(test_pods_share_the_staging),
                AGENT_TEST(test_read_write_once_pod_admits_one_at_a_time),
                AGENT_TEST(test_driver_without_staging_or_attachment),
                AGENT_TEST(test_inline_volume_with_all_that_a_driver_can_ask_for),
                AGENT_TEST(test_tokens_go_into_the_secrets_if_the_driver_asks),
                AGENT_TEST(test_generic_ephemeral_volume_must_belong_to_its_pod),
                AGENT_TEST(test_fs_group_policies),
                AGENT_TEST(test_subpath_is_unmounted_first),
                AGENT_TEST(test_file_system_as_a_device_is_an_error),
                AGENT_TEST(test_volume_grows_while_in_use),
                AGENT_TEST(test_pod_waits_for_an_expansion_unless_that_is_infeasible),
                AGENT_TEST(test_shared_volume_grows_on_each_node),
                AGENT_TEST(test_stats_and_health),
                AGENT_TEST(test_shutdown_waits_for_the_unstaging),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
