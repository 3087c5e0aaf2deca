/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Node with a cloud controller, and after a kubelet. */
#include <gnutls/x509.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/file.h"
#include "fake-node.h"

#define NODE "nodes/" FAKE_NODE_NAME
#define expect_node(path, text) expect_text(path, json_at(cluster_get(NODE), path), text)

#define CSI_DIR "/var/lib/kubelet/plugins/kubernetes.io/csi"
#define OTHER_CSI_DIR "/var/elsewhere/plugins/kubernetes.io/csi"
#define CSI(handle) "kubernetes.io/csi/disk.example^" handle
#define ISCSI "kubernetes.io/iscsi/192.0.2.9:3260:iqn.example:0"

static void test_addresses_are_the_cloud_controllers(void) {
        start_agent_in_cloud("providerID: 'example://i-1'");
        expect_node("spec.providerID", "example://i-1");
        expect_node("spec.taints.0.key", "node.cloudprovider.kubernetes.io/uninitialized");
        expect_node("status.addresses.InternalIP.address", "192.0.2.1");
        cluster_add_pod("early", "hostNetwork: true, " APP());
        run_for(5);

        cluster_apply(
                NODE,
                "status: {addresses: [{type: ExternalIP, address: 203.0.113.7}, {type: ExternalIP, address: '2001:db8::7'},"
                " {type: InternalIP, address: 10.0.0.7}, {type: InternalIP, address: 10.0.0.8}]}");
        cluster_add_pod("late",
                        APP("env: [{name: HOST, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}]"));
        run_for(5);
        expect_text("hostIP", json_at(cluster_get("pods/early"), "status.hostIP"), "10.0.0.7");
        expect_text("podIP", json_at(cluster_get("pods/early"), "status.podIP"), "10.0.0.7");
        expect_text("variable", container_variable("late/app", "HOST"), "10.0.0.7,2001:db8::7");

        restart_agent();
        run_for(400);
        expect_node("status.addresses.InternalIP.address", "10.0.0.7");
        expect_node("status.addresses.Hostname.address", NULL);
}

#define REQUEST "certificatesigningrequests/csr-"

/* The names in the last certificate request, with a space after each. An IPv4 address shows its
 * last byte. */
static const char *requested_names(void) {
        const char *names = "";
        gnutls_x509_crq_t request;
        char *pem, name[64];
        size_t size;

        assert_true(base64_decode(&test_arena, json_at(cluster_get(REQUEST), "spec.request"), &pem, &size) >=
                    0);
        assert_int_equal(gnutls_x509_crq_init(&request), 0);
        assert_int_equal(gnutls_x509_crq_import(request,
                                                &(gnutls_datum_t){ (unsigned char *) pem, (unsigned) size },
                                                GNUTLS_X509_FMT_PEM),
                         0);
        for (unsigned i = 0;; i++) {
                size = sizeof(name);

                int type = gnutls_x509_crq_get_subject_alt_name(request, i, name, &size, NULL, NULL);

                if (type < 0)
                        break;
                names = type == GNUTLS_SAN_IPADDRESS ? TEXT("%s.%i ", names, name[3])
                                                     : TEXT("%s%s ", names, name);
        }
        gnutls_x509_crq_deinit(request);
        return names;
}

static void test_serving_certificate_follows_the_cloud_controller(void) {
        cluster_apply(NODE, "status: {addresses: [{type: Hostname, address: node1}]}");
        start_agent_in_cloud("serverTLSBootstrap: true\nauthentication: {x509: {clientCAFile: /ca.crt}}");
        run_for(10);
        assert_null(cluster_get(REQUEST));

        cluster_apply(
                NODE,
                "status: {addresses: [{type: InternalIP, address: 10.0.0.7}, {type: InternalDNS, address: a.example}]}");
        run_for(1);
        expect_text("names", requested_names(), ".7 a.example ");
}

static void test_label_that_an_operator_changed_keeps_its_value(void) {
        static StringPair labels[] = { { "pool", "a" }, { "rack", "1" } };

        cluster_apply(NODE, "metadata: {labels: {pool: b, kubernetes.io/os: plan9}}");
        start_agent_with_labels((StringMap){ labels, ELEMENTSOF(labels) });
        expect_node("metadata.labels.pool", "b");
        expect_node("metadata.labels.rack", "1");
        expect_text(
                "os",
                json_get_string(json_object_get(json_object_get(cluster_get(NODE), "metadata"), "labels"),
                                "kubernetes.io/os"),
                "linux");
}

static void test_what_a_kubelet_declared_is_removed(void) {
        cluster_apply(
                NODE,
                "metadata: {annotations: {alpha.kubernetes.io/provided-node-ip: 10.0.0.7}}\n"
                "status: {runtimeHandlers: [{name: old}], features: {supplementalGroupsPolicy: true},"
                " declaredFeatures: [ExtendWebSocketsToKubelet], addresses: [{type: InternalIP, address: 10.0.0.7}]}");
        start_agent_in_cluster("");
        expect_node("status.runtimeHandlers.0.name", NULL);
        expect_node("status.features.supplementalGroupsPolicy", NULL);
        expect_node("status.declaredFeatures.0", "InPlacePodLevelResourcesVerticalScaling");
        expect_node("status.declaredFeatures.3", NULL);
        expect_node("status.addresses.InternalIP.address", "192.0.2.1");
        expect_json("annotations",
                    json_object_get(json_object_get(cluster_get(NODE), "metadata"), "annotations"), "{}");
}

static void test_the_runtimes_features_are_reported(void) {
        fake_runtime_set_kind(RUNTIME_CONTAINERD_2);
        start_agent_in_cluster("");
        expect_node("status.runtimeHandlers.runc.features.recursiveReadOnlyMounts", "true");
        expect_node("status.runtimeHandlers.runc.features.userNamespaces", "true");
        expect_node("status.features.supplementalGroupsPolicy", "true");
}

static void describe_volume(const char *directory, const char *handle) {
        write_file(TEXT("%s/vol_data.json", directory),
                   TEXT("{\"driverName\": \"disk.example\", \"volumeHandle\": \"%s\"}", handle));
}

static void mount_at(const char *path) {
        assert_int_equal(directory_make(path, 0750), 0);
        assert_int_equal(mount("tmpfs", path, "tmpfs", 0, NULL), 0);
}

static void unmount_and_wait(const char *path) {
        assert_int_equal(umount(path), 0);
        run_for(31);
}

static void expect_in_use(const char *names) {
        const char *found = "";

        FOREACH_JSON(name, json_object_get(json_object_get(cluster_get(NODE), "status"), "volumesInUse"))
                found = TEXT("%s%s ", found, json_string_value(name));
        expect_text("volumesInUse", found, names);
}

static void test_mounted_volumes_stay_in_use(void) {
        const char *
                staged = CSI_DIR "/disk.example/1/globalmount",
               *block = OTHER_CSI_DIR "/volumeDevices/publish/pv/uid",
               *iscsi =
                       "/var/elsewhere/plugins/kubernetes.io/iscsi/iface-default/192.0.2.9:3260-iqn.example-lun-0",
               *published = "/var/elsewhere/pods/uid/volumes/kubernetes.io~csi/pv/mount";

        describe_volume(CSI_DIR "/disk.example/0", "gone");
        describe_volume(CSI_DIR "/disk.example/1", "staged");
        describe_volume(OTHER_CSI_DIR "/volumeDevices/pv/data", "block");
        describe_volume("/var/elsewhere/pods/uid/volumes/kubernetes.io~csi/pv", "published");
        mount_at(staged);
        mount_at(block);
        mount_at(iscsi);
        mount_at(published);
        cluster_apply(NODE, "status: {volumesInUse: ['" CSI("gone") "', '" CSI("staged") "', '" CSI(
                                    "block") "', '" CSI("published") "', '" ISCSI "']}");

        start_agent_in_cluster("");
        expect_in_use(CSI("staged") " " CSI("block") " " CSI("published") " " ISCSI " ");
        unmount_and_wait(iscsi);
        unmount_and_wait(staged);
        expect_in_use(CSI("block") " " CSI("published") " ");
        unmount_and_wait(block);
        unmount_and_wait(published);
        expect_in_use("");
}

static void test_a_mount_without_a_name_keeps_all_csi_volumes(void) {
        mount_at(CSI_DIR "/disk.example/1/globalmount");
        cluster_apply(NODE, "status: {volumesInUse: ['" CSI("a") "', '" ISCSI "']}");
        start_agent_in_cluster("");
        expect_in_use(CSI("a") " ");
}

static void test_a_volume_stays_in_use_while_its_pod_exists(void) {
        cluster_apply(NODE, "status: {volumesInUse: ['" ISCSI "']}");
        cluster_add_pod("db", APP());
        assert_int_equal(directory_make(TEXT("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~iscsi/pv",
                                             json_at(cluster_get("pods/db"), "metadata.uid")),
                                        0750),
                         0);
        start_agent_in_cluster("");
        run_for(60);
        expect_in_use(ISCSI " ");

        cluster_delete_pod("db", 1);
        run_for(60);
        expect_in_use("");
}

static void test_directories_exist(void) {
        static const struct {
                const char *path;
                mode_t mode;
        } cases[] = {
                { "/var/lib/keelet", 0700 },
                { "/var/lib/kubelet/plugins", 0750 },
                { "/var/lib/kubelet/pod-resources", 0750 },
                { "/var/lib/kubelet/plugins_registry", 0750 },
                { "/var/lib/kubelet/device-plugins", 0750 },
                { "/var/lib/kubelet/pods", 0750 },
                { "/var/log/pods", 0750 },
                { "/var/log/containers", 0755 },
        };

        start_agent("");
        FOREACH_ITEM(row, CASES(cases)) {
                struct stat st = {};

                (void) stat(row->path, &st);
                expect_int(row->path, st.st_mode, S_IFDIR | row->mode);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_addresses_are_the_cloud_controllers),
                AGENT_TEST(test_serving_certificate_follows_the_cloud_controller),
                AGENT_TEST(test_label_that_an_operator_changed_keeps_its_value),
                AGENT_TEST(test_what_a_kubelet_declared_is_removed),
                AGENT_TEST(test_the_runtimes_features_are_reported),
                AGENT_TEST(test_mounted_volumes_stay_in_use),
                AGENT_TEST(test_a_mount_without_a_name_keeps_all_csi_volumes),
                AGENT_TEST(test_a_volume_stays_in_use_while_its_pod_exists),
                AGENT_TEST(test_directories_exist),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
