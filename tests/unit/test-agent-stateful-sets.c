/* SPDX-License-Identifier: GPL-2.0-or-later */
/* StatefulSets and PersistentVolumeClaims without a cluster. */
#include "base/file.h"
#include "standalone/claims.h"
#include "workload-scene.h"

#define CLAIM_SPEC(mode) "accessModes: [" mode "], resources: {requests: {storage: 1Gi}}"
#define TEMPLATES \
        "volumeClaimTemplates: [{metadata: {name: data}, spec: {" CLAIM_SPEC("ReadWriteOnce") "}}], "
#define USES_CLAIM APP(MOUNTS_DATA) DATA_VOLUME("persistentVolumeClaim: {claimName: files}")
#define FILES (&(const Metadata){ "files", "default" })
#define STORED_FILE CLAIMS_DIR "/default/files/kept"

static void test_pods_start_in_order_and_stop_in_reverse(void) {
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 3, serviceName: dbs", APP_VERSION(1));
        expect_versions("db", "1=Running");
        set_ready(1, true);
        run_for(10);
        expect_calls("RunPodSandbox", "db-0 db-1 db-2");
        expect_field("db-1", "spec.hostname", "db-1");
        expect_field("db-1", "spec.subdomain", "dbs");

        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 1, serviceName: dbs", APP_VERSION(1));
        expect_call_order("RemovePodSandbox db-2", "StopContainer db-1");
        expect_versions("db", "1");
}

static void test_parallel_pods_wait_for_none(void) {
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db",
                       "replicas: 2, podManagementPolicy: Parallel, ordinals: {start: 5}", APP_VERSION(1));
        expect_pod("db-5", "Running: app=Running");
        expect_pod("db-6", "Running: app=Running");
}

static void test_update_goes_down_to_the_partition(void) {
        const char *fields = "replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}";

        set_ready(1, true);
        set_ready(2, true);
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", fields, APP_VERSION(1));
        run_for(10);
        fake_calls_clear();
        apply_workload(KIND_STATEFUL_SET, "db", fields, APP_VERSION(2));
        run_for(10);
        expect_calls("RunPodSandbox", "db-2 db-1");

        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_DRAINED), 0);
        run_for(10);
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_NONE), 0);
        run_for(10);
        expect_versions("db", "1 2 2");
}

static void test_failing_update_stops_and_a_corrected_one_repairs_it(void) {
        set_ready(1, true);
        set_ready(3, true);
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 2", APP_VERSION(1));
        run_for(5);

        fake_registry_set("app:4", false);
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 2", APP_VERSION(4));
        expect_versions("db", "1 1");
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 2", APP_VERSION(2));
        run_for(30);
        expect_versions("db", "1 2=Running");
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 2", APP_VERSION(3));
        run_for(10);
        expect_versions("db", "3 3");
}

static void test_cordon_keeps_the_pod_that_could_not_come_back(void) {
        set_ready(1, true);
        set_ready(2, true);
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", "", APP_VERSION(1));
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_CORDONED), 0);
        apply_workload(KIND_STATEFUL_SET, "db", "", APP_VERSION(2));
        expect_versions("db", "1");
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_NONE), 0);
        run_for(5);
        expect_versions("db", "2");
}

static void test_template_claim_outlives_its_pod_its_file_and_a_reboot(void) {
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", TEMPLATES, APP(MOUNTS_DATA));
        expect_object(KIND_CLAIM, "data-db-0", "metadata.labels.app", "db");
        write_file(TEXT("%s/rows", container_mount("db-0/app", "/data")), "42");

        remove_file("db");
        run_for(10);
        expect_nothing_left();
        reboot_node();
        start_agent_again();
        expect_object(KIND_CLAIM, "data-db-0", "status.phase", "Bound");

        apply_workload(KIND_STATEFUL_SET, "db", TEMPLATES, APP(MOUNTS_DATA));
        expect_file(TEXT("%s/rows", container_mount("db-0/app", "/data")), "42");
}

static void start_with_claim(void) {
        start_agent("");
        apply_file("files", object_text(KIND_CLAIM, "files", CLAIM_SPEC("ReadWriteOnce")));
        apply_pod("web", USES_CLAIM);
        write_file(TEXT("%s/kept", container_mount("web/app", "/data")), "42");
}

static void test_only_deleting_the_unused_claim_removes_data(void) {
        Error error;

        start_with_claim();
        assert_int_equal(standalone_delete_claim(agent.standalone, FILES, false, &error), -EBUSY);
        expect_contains(error.message, "pod web-node1 uses claim");
        remove_file("web");
        run_for(5);
        assert_int_equal(standalone_delete_claim(agent.standalone, FILES, false, &error), -EBUSY);
        expect_contains(error.message, "files.yaml still defines");

        remove_file("files");
        run_for(600);
        assert_int_equal(standalone_delete_claim(agent.standalone, FILES, true, &error), 0);
        expect_file(STORED_FILE, "42");

        assert_int_equal(standalone_delete_claim(agent.standalone, FILES, false, &error), 0);
        run_for(1);
        assert_false(file_exists(CLAIMS_DIR "/default/files"));
        assert_int_equal(rmdir(CLAIMS_DIR "/.deleted"), 0);
        restart_agent();
        assert_null(get_object(KIND_CLAIM, "files"));
}

static void test_missing_directory_is_not_made_anew(void) {
        start_with_claim();
        reboot_node();
        assert_int_equal(rename(CLAIMS_DIR, "/var/away"), 0);
        start_agent_again();
        run_for(10);
        expect_running("");
        expect_object(KIND_CLAIM, "files", "status.phase", "Lost");
        expect_contains(json_at(get_pod("web"), "status.message"), "the data of claim \"files\" is missing");

        assert_int_equal(rename("/var/away", CLAIMS_DIR), 0);
        run_for(120);
        expect_file(TEXT("%s/kept", container_mount("web/app", "/data")), "42");
}

static void test_data_outlives_the_claims_record(void) {
        start_with_claim();
        reboot_node();
        assert_int_equal(directory_remove("/var/lib/keelet/claims"), 0);
        start_agent_again();
        run_for(5);
        expect_file(TEXT("%s/kept", container_mount("web/app", "/data")), "42");
}

static void test_pod_waits_for_its_claim_and_for_its_turn(void) {
        start_agent("");
        apply_pod("a", USES_CLAIM);
        run_for(300);
        expect_contains(json_at(get_pod("a"), "status.message"),
                        "PersistentVolumeClaim \"files\" not found");

        apply_file("files", object_text(KIND_CLAIM, "files", CLAIM_SPEC("ReadWriteOncePod")));
        apply_pod("b", USES_CLAIM);
        expect_running("a/app");
        expect_contains(json_at(get_pod("b"), "status.message"), "pod a-node1 has it");
        remove_file("a");
        run_for(60);
        expect_running("b/app");
}

static void test_corrected_template_repairs_the_lowest_pod_alone(void) {
        set_ready(1, true);
        set_ready(2, true);
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 3", APP_VERSION(1));
        run_for(10);
        for (int i = 0; i < 4; i++) {
                run_for(i == 0 ? 0 : 10 << i);
                container_exit("db-0/app", 1);
        }
        fake_calls_clear();
        apply_workload(KIND_STATEFUL_SET, "db", "replicas: 3", APP_VERSION(2));
        run_for(20);
        expect_calls("RunPodSandbox", "db-0 db-2 db-1");
}

static void test_mistyped_claim_stops_no_pod(void) {
        start_with_claim();
        apply_pod("web", APP(MOUNTS_DATA) DATA_VOLUME("persistentVolumeClaim: {claimName: filse}"));
        run_for(30);
        expect_calls("StopContainer", "");
        expect_contains(json_at(get_pod("web"), "status.message"), "\"filse\" not found");
}

static void test_update_may_bring_a_claim_template(void) {
        start_agent("");
        apply_workload(KIND_STATEFUL_SET, "db", "", APP());
        apply_workload(KIND_STATEFUL_SET, "db", TEMPLATES, APP(MOUNTS_DATA));
        run_for(5);
        expect_calls("RunPodSandbox", "db-0 db-0");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pods_start_in_order_and_stop_in_reverse),
                AGENT_TEST(test_parallel_pods_wait_for_none),
                AGENT_TEST(test_update_goes_down_to_the_partition),
                AGENT_TEST(test_failing_update_stops_and_a_corrected_one_repairs_it),
                AGENT_TEST(test_cordon_keeps_the_pod_that_could_not_come_back),
                AGENT_TEST(test_template_claim_outlives_its_pod_its_file_and_a_reboot),
                AGENT_TEST(test_only_deleting_the_unused_claim_removes_data),
                AGENT_TEST(test_missing_directory_is_not_made_anew),
                AGENT_TEST(test_data_outlives_the_claims_record),
                AGENT_TEST(test_pod_waits_for_its_claim_and_for_its_turn),
                AGENT_TEST(test_corrected_template_repairs_the_lowest_pod_alone),
                AGENT_TEST(test_mistyped_claim_stops_no_pod),
                AGENT_TEST(test_update_may_bring_a_claim_template),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
