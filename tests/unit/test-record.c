/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "pod-state/record.h"

/* Nodes hold records like this one across upgrades: never change it, add the next version beside it. */
static const char version_1[] =
        "{\"version\":1,\"file\":\"/etc/kubernetes/manifests/web.yaml\",\"writtenName\":\"web\","
        "\"hash\":\"0123456789abcdef0123456789abcdef\",\"runtimeHandler\":\"kata\","
        "\"startTime\":\"2023-11-14T22:13:20Z\","
        "\"cgroup\":\"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podab_12.slice\","
        "\"directory\":\"/var/lib/kubelet/pods/ab-12\",\"logDirectory\":\"/var/log/pods/shop_web-n1_ab-12\","
        "\"pod\":{\"apiVersion\":\"v1\",\"kind\":\"Pod\","
        "\"metadata\":{\"name\":\"web-n1\",\"namespace\":\"shop\",\"uid\":\"ab-12\",\"annotations\":{"
        "\"kubernetes.io/config.source\":\"file\",\"kubernetes.io/config.hash\":\"ab-12\","
        "\"keelet/file\":\"/etc/kubernetes/manifests/web.yaml\"}},"
        "\"spec\":{\"containers\":[{\"name\":\"a\",\"image\":\"nginx:1\",\"imagePullPolicy\":\"IfNotPresent\","
        "\"resources\":{\"requests\":{\"memory\":\"64Mi\"}}}],\"restartPolicy\":\"OnFailure\","
        "\"terminationGracePeriodSeconds\":7,\"nodeName\":\"n1\",\"runtimeClassName\":\"vm\","
        "\"overhead\":{\"memory\":\"120Mi\"},\"priority\":5}}}";

static const char version_1_assigned[] =
        "{\"version\":1,\"assigned\":true,\"preemptedAt\":\"2023-11-14T22:13:21Z\",\"startTime\":\"2023-11-14T22:13:20Z\","
        "\"shutDownAt\":\"2023-11-14T22:13:22Z\",\"expired\":true,\"resizingFrom\":{\"cpuShares\":2,\"cpuQuotaUsec\":5000,\"memoryBytes\":9223372036854775807},"
        "\"cgroup\":\"/kubepods/burstable/podab-12\","
        "\"directory\":\"/var/lib/kubelet/pods/ab-12\",\"logDirectory\":\"/var/log/pods/shop_web_ab-12\","
        "\"pod\":{\"apiVersion\":\"v1\",\"kind\":\"Pod\","
        "\"metadata\":{\"name\":\"web\",\"namespace\":\"shop\",\"uid\":\"ab-12\"},"
        "\"spec\":{\"containers\":[{\"name\":\"a\",\"image\":\"nginx:1\",\"imagePullPolicy\":\"IfNotPresent\"}],"
        "\"restartPolicy\":\"Always\",\"terminationGracePeriodSeconds\":30,\"fieldOfALaterKubernetes\":1},"
        "\"status\":{\"qosClass\":\"Burstable\"}}}";

static void test_an_assigned_pod_is_read_and_written(void **state) {
        _cleanup_(pod_record_done) PodRecord record = {};
        _cleanup_free_ char *text = NULL;
        _cleanup_json_ json_t *json = NULL;
        Error error;

        assert_int_equal(pod_record_parse(version_1_assigned, &record, &error), 0);
        assert_true(record.spec->assigned && record.expired);
        assert_int_equal(record.resize_floor.memory_bytes, UNLIMITED);
        assert_null(record.spec->origin.file);
        assert_int_equal(pod_qos_class(record.spec), QOS_BURSTABLE);
        text = pod_record_format(&record);
        json = json_loads(text, 0, NULL);
        expect_json("written again", json, version_1_assigned);
}

static void test_version_1_is_read(void **state) {
        _cleanup_(pod_record_done) PodRecord record = {};
        Error error;

        assert_int_equal(pod_record_parse(version_1, &record, &error), 0);
        assert_int_equal(record.start_time, 1700000000 * USEC_PER_SEC);
        assert_string_equal(record.cgroup.text,
                            "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podab_12.slice");
        assert_string_equal(record.directory, "/var/lib/kubelet/pods/ab-12");
        assert_string_equal(record.log_directory, "/var/log/pods/shop_web-n1_ab-12");
        assert_string_equal(record.spec->origin.file, "/etc/kubernetes/manifests/web.yaml");
        assert_string_equal(record.spec->origin.written_name, "web");
        assert_string_equal(record.spec->origin.hash, "0123456789abcdef0123456789abcdef");
        assert_string_equal(record.spec->metadata.name, "web-n1");
        assert_string_equal(record.spec->runtime_handler, "kata");
        assert_int_equal(record.spec->restart_policy, RESTART_ON_FAILURE);
        assert_int_equal(record.spec->grace_seconds, 7);
        assert_int_equal(record.spec->priority.value, 5);
        assert_int_equal(record.spec->overhead.count, 1);
}

/* So that the release before can take over again. */
static void test_version_1_is_written(void **state) {
        _cleanup_(pod_record_done) PodRecord record = {};
        _cleanup_free_ char *text = NULL;
        _cleanup_json_ json_t *json = NULL;
        Error error;

        assert_int_equal(pod_record_parse(version_1, &record, &error), 0);
        text = pod_record_format(&record);
        json = json_loads(text, 0, NULL);
        expect_json("written again", json, version_1);
}

static void test_a_new_record_comes_back(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_text(
                "{apiVersion: v1, kind: Pod, metadata: {name: p, uid: u-1}, spec: {" ONE_CONTAINER("") "}}");
        const Config config = { .root_dir = "/k", .pod_logs_dir = "/l" };
        _cleanup_(pod_record_done) PodRecord record = {}, back = {};
        _cleanup_free_ char *text = NULL;
        Error error;

        assert_int_equal(pod_spec_make_static(spec, "/m/p.yaml", "n"), 0);
        assert_int_equal(pod_record_init(&record, spec, &config), 0);
        record.cgroup = (CgroupPath){ "/kubepods/besteffort/podu-1" };
        text = pod_record_format(&record);

        assert_int_equal(pod_record_parse(text, &back, &error), 0);
        assert_string_equal(back.directory, "/k/pods/u-1");
        assert_string_equal(back.log_directory, "/l/default_p-n_u-1");
        assert_string_equal(back.cgroup.text, "/kubepods/besteffort/podu-1");
        assert_string_equal(back.spec->origin.hash, spec->origin.hash);
        assert_null(back.spec->runtime_handler);
}

/* Each case replaces the first occurrence of some text in the good record. */
static void test_bad_records(void **state) {
        static const struct {
                const char *from, *to;
                int result;
                const char *words;
        } cases[] = {
                { "\"version\":1", "\"version\":2", -EPROTONOSUPPORT, "later release" },
                { version_1, "{\"version\":2}", -EPROTONOSUPPORT, "later release" },
                { version_1, "", -EBADMSG, "not a pod record" },
                { version_1, "[1]", -EBADMSG, "not a pod record" },
                { "5}}}", "5", -EBADMSG, "not a pod record" },
                { "\"version\":1", "\"version\":\"1\"", -EBADMSG, "not a pod record" },
                { "\"file\"", "\"x\"", -EBADMSG, "not a pod record" },
                { "writtenName", "x", -EBADMSG, "not a pod record" },
                { "hash", "x", -EBADMSG, "not a pod record" },
                { "2023-11-14T", "", -EBADMSG, "not a pod record" },
                { "\"pod\"", "\"x\"", -EBADMSG, "not valid" },
                { "OnFailure", "Often", -EBADMSG, "not valid" },
                { "\"uid\":\"ab-12\",", "", -EBADMSG, "not valid" },
                { "\"uid\":\"ab-12\"", "\"uid\":\"../ab-12\"", -EBADMSG, "not valid" },
                { "\"cgroup\"", "\"x\"", -EBADMSG, "not its pod's" },
                { "/kubepods-burstable-podab_12.slice", "", -EBADMSG, "not its pod's" },
                { "podab_12", "podab_13", -EBADMSG, "not its pod's" },
                { "\"directory\"", "\"x\"", -EBADMSG, "not its pod's" },
                { "/var/lib", "var/lib", -EBADMSG, "not its pod's" },
                { "pods/ab-12", "pods", -EBADMSG, "not its pod's" },
                { "pods/ab-12", "pods/crab-12", -EBADMSG, "not its pod's" },
                { "/shop_web-n1_ab-12", "", -EBADMSG, "not its pod's" },
                { "shop_web-n1_ab-12", "shop_db-n1_crab-12", -EBADMSG, "not its pod's" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const char *at = strstr(version_1, c->from);
                _cleanup_free_ char *text = text_printf("%.*s%s%s", (int) (at - version_1), version_1, c->to,
                                                        at + strlen(c->from));
                PodRecord record = {};
                Error error;

                expect_int(text, pod_record_parse(text, &record, &error), c->result);
                expect_int(text, strstr(error.message, c->words) != NULL, true);
                assert_null(record.spec);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_version_1_is_read),
                cmocka_unit_test(test_version_1_is_written),
                cmocka_unit_test(test_a_new_record_comes_back),
                cmocka_unit_test(test_an_assigned_pod_is_read_and_written),
                cmocka_unit_test(test_bad_records),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
