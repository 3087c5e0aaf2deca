/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods as an API server sends them, and the statuses that go back. */
#include "admission/admission.h"
#include "api/match.h"
#include "api/pod/qos.h"
#include "cluster/reported-status.h"
#include "helpers.h"

#define PLAIN ONE_CONTAINER("")
#define T1 "'2023-11-14T22:13:20Z'"
#define T2 "'2023-11-14T22:13:30Z'"
#define T3 "'2023-11-14T22:13:40Z'"
#define NOW (1700000020 * USEC_PER_SEC) /* T3 */

static PodSpec *assigned(const char *metadata, const char *fields, const char *status) {
        _cleanup_free_ char *text =
                text_printf("{metadata: {name: p, namespace: ns, uid: u-1, %s}, spec: {%s}, status: {%s}}",
                            metadata, fields, status);
        _cleanup_json_ json_t *object = json_from_text(text);

        return pod_spec_decode_assigned(object);
}

static void test_metadata_that_the_server_updates_is_no_change(void **state) {
        _cleanup_(pod_spec_unrefp)
                PodSpec *a = assigned("resourceVersion: '1'", PLAIN, "phase: Pending"),
                        *b = assigned("resourceVersion: '2', finalizers: [f]", PLAIN, "phase: Running"),
                        *c = assigned("labels: {a: b}", PLAIN, "");

        assert_string_equal(a->json, b->json);
        assert_string_not_equal(a->json, c->json);
}

static void test_what_keelet_does_not_know_is_named(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *newer = assigned("", PLAIN "teleport: true", ""),
                                           *odd = assigned("", PLAIN "restartPolicy: Sometimes", "");

        assert_null(newer->refusal);
        assert_int_equal(newer->warnings.count, 1);
        assert_non_null(startswith(newer->warnings.items[0], "spec.teleport: "));

        assert_string_equal(odd->metadata.uid, "u-1");
        assert_non_null(startswith(strempty(odd->refusal), "spec.restartPolicy: "));
}

#define CRITICAL(fields)                                                                                             \
        "priority: 2000001000, containers: [{name: a, image: i, resources: {limits: {cpu: 1, memory: 1Gi}}, " fields \
        "}], "

static void expect_critical(const char *label, const PodSpec *spec) {
        expect_int(label, pod_is_critical(spec), true);
        expect_int(label, pod_qos_class(spec), QOS_GUARANTEED);
        expect_int(label, quantity_to_units(pod_request(spec, RESOURCE_MEMORY)), GIB);
        expect_text(label, spec->containers.items->name, "a");
        expect_text(label, string_map_get(&spec->metadata.labels, "app"), "db");
}

static void test_validation_is_left_to_the_server(void **state) {
        static const char *const specs[] = {
                CRITICAL("") "terminationGracePeriodSeconds: 9999999999",
                CRITICAL("livenessProbe: {tcpSocket: {port: 1}, terminationGracePeriodSeconds: 9999999999}"),
                CRITICAL("ports: [{containerPort: 1, hostPort: 1, hostIP: localhost}]"),
                CRITICAL("env: [{name: é, value: a}]"),
                CRITICAL("") "hostAliases: [{ip: 010.0.0.1, hostnames: [a]}]",
                CRITICAL("") "volumes: [{name: v, hostPath: {path: var/log}}]",
                CRITICAL("") "tolerations: [{key: k, operator: Gt, value: '5'}]",
        };

        FOREACH_ITEM(text, CASES(specs)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = assigned("labels: {app: db}", *text, ""),
                                                   *copy = pod_spec_copy(spec);

                expect_text(*text, spec->refusal, NULL);
                expect_text(*text, copy->refusal, NULL);
                expect_critical(*text, spec);
                FOREACH_ITEM(volume, spec->volumes)
                        assert_string_equal(volume->host_path, "/var/log");
                if (spec->placement.tolerations.count > 0)
                        assert_true(placement_tolerates(&copy->placement,
                                                        &(Taint){ "k", "6", EFFECT_NO_EXECUTE }) &&
                                    !placement_tolerates(&copy->placement,
                                                         &(Taint){ "k", "5", EFFECT_NO_EXECUTE }));
        }
}

static void test_a_pod_that_cannot_be_run_keeps_all_that_is_understood(void **state) {
        static const StringPair cases[] = {
                { CRITICAL("") "restartPolicy: Sometimes", "spec.restartPolicy: " },
                { CRITICAL("") "volumes: [{name: v, tape: {slot: 1}}]", "spec.volumes[0]: " },
                { CRITICAL("") "volumes: [{name: v, projected: {sources: [{tape: {slot: 1}}]}}]",
                  "spec.volumes[0].projected.sources[0]: " },
                { CRITICAL("") "volumes: [{name: v, emptyDir: {medium: Tape}}]",
                  "spec.volumes[0].emptyDir.medium: " },
                { CRITICAL(
                          "") "volumes: [{name: v, secret: {secretName: s, items: [{key: k, path: ../x}]}}]",
                  "spec.volumes[0].secret: " },
                { CRITICAL("") "securityContext: {jail: true}", "spec.securityContext.jail: " },
                { CRITICAL("securityContext: {capabilities: {ambient: [A]}}"),
                  "spec.containers[0].securityContext.capabilities.ambient: " },
                { CRITICAL("") "resources: {ceilings: {cpu: 1}}", "spec.resources.ceilings: " },
                { CRITICAL("env: [{name: A, valueFrom: {vault: {key: k}}}]"),
                  "spec.containers[0].env[0].valueFrom: " },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = assigned("labels: {app: db}", c->key, "");

                expect_int(spec->refusal ?: c->key, !startswith(strempty(spec->refusal), c->value), false);
                expect_critical(c->key, spec);
        }
}

static void test_containers_that_cannot_be_told_apart_leave_the_priority(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                assigned("", CRITICAL("") "initContainers: [{name: ../a, image: i}]", "");

        assert_true(spec->refusal && pod_is_critical(spec));
        assert_string_equal(spec->all_containers.items->name, "unknown");
}

static void test_a_nul_neither_cuts_a_value_short_nor_breaks_the_json(void **state) {
        _cleanup_json_ json_t *object = json_from_text("{metadata: {name: p, uid: u}, spec: {" PLAIN "}}"),
                              *json = NULL;
        _cleanup_(pod_spec_unrefp) PodSpec *ignored = NULL, *used = NULL;
        json_t *body = json_object_get(object, "spec");

        assert_int_equal(json_object_set_new(body, "schedulerName", json_stringn("a\0b", 3)), 0);
        ignored = pod_spec_decode_assigned(object);
        json = pod_spec_to_json(ignored);
        assert_true(json && !ignored->refusal);

        assert_int_equal(json_object_set_new(body, "hostname", json_stringn("a\0b", 3)), 0);
        used = pod_spec_decode_assigned(object);
        assert_non_null(startswith(strempty(used->refusal), "spec.hostname: has a NUL"));
}

static void test_a_uid_that_is_no_file_name_is_no_pod(void **state) {
        _cleanup_json_ json_t *object =
                json_from_text("{metadata: {name: p, uid: ../x}, spec: {" PLAIN "}}");

        assert_null(pod_spec_decode_assigned(object));
}

static void test_only_the_handler_comes_from_the_class(void **state) {
        _cleanup_(local_policy_done) LocalPolicy classes = policy_from_text(
                "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: kata,"
                " overhead: {podFixed: {memory: 9Mi, cpu: 1}}}");
        _cleanup_(pod_spec_unrefp)
                PodSpec *spec = assigned("", PLAIN "runtimeClassName: vm, overhead: {memory: 1Mi}",
                                         "qosClass: Burstable"),
                        *found = pod_admit_assigned(spec, &classes),
                        *missing = pod_admit_assigned(spec, &(LocalPolicy){});

        assert_string_equal(found->runtime_handler, "kata");
        assert_true(found->assigned && resource_lists_equal(&found->overhead, &spec->overhead));
        assert_int_equal(pod_qos_class(found), QOS_BURSTABLE);
        assert_false(pod_is_critical(found));
        assert_non_null(strstr(strempty(missing->refusal), "\"vm\" not found"));
}

static json_t *patch(const char *reported_text, const char *status_text) {
        _cleanup_json_ json_t *pod = json_pack("{s:o}", "status", json_from_text(reported_text));
        ReportedStatus reported = reported_status_read(pod);

        return status_patch(json_from_text(status_text), &reported, "u-1", NOW);
}

static void test_transition_times(void **state) {
        static const struct {
                const char *label, *reported, *own_time, *expected;
        } cases[] = {
                { "new", "{}", T1, T1 },
                { "kept over a restart",
                  "{conditions: [{type: Ready, status: 'True', lastTransitionTime: " T1 "}]}", T2, T1 },
                { "changed", "{conditions: [{type: Ready, status: 'False', lastTransitionTime: " T1 "}]}",
                  T2, T2 },
                { "overruled", "{conditions: [{type: Ready, status: 'False', lastTransitionTime: " T2 "}]}",
                  T1, T3 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *result =
                        patch(c->reported,
                              AT("{conditions: [{type: Ready, status: 'True', lastTransitionTime: %s}]}",
                                 c->own_time));

                expect_json(
                        c->label, json_object_get(json_object_get(result, "status"), "conditions"),
                        AT("[{'type': 'Ready', 'status': 'True', 'lastTransitionTime': %s, 'reason': null, 'message': null}]",
                           c->expected));
        }
}

static void test_what_a_patch_replaces_clears_and_leaves(void **state) {
        static const struct {
                const char *reported, *status, *expected;
        } cases[] = {
                { "{}",
                  "{phase: Running, qosClass: Burstable, startTime: " T2 ", podIP: a, podIPs: [{ip: a}]}",
                  "'phase': 'Running', 'startTime': " T2 ", 'podIP': 'a', 'podIPs': [{'ip': 'a'}]" },
                { "{podIPs: [{ip: b}]}", "{phase: Running, podIP: a, podIPs: [{ip: a}]}",
                  "'phase': 'Running', 'podIP': 'a', 'podIPs': [{'ip': 'a'}, {'$patch': 'replace'}]" },
                { "{startTime: " T1 "}", "{phase: Pending, startTime: " T2 "}",
                  "'phase': 'Pending', 'podIP': null, 'podIPs': null" },
                { "{}", "{phase: Succeeded}", "'phase': 'Succeeded'" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *result = patch(c->reported, c->status);

                expect_json(
                        c->status, result,
                        AT("{'metadata': {'uid': 'u-1'}, 'status': {'reason': null, 'message': null, %s}}",
                           c->expected));
        }
}

static void test_the_conditions_of_a_resize_go_when_it_is_over(void **state) {
        _cleanup_json_ json_t *result = patch(
                "{conditions: [{type: PodResizePending, status: 'True'}, {type: DisruptionTarget, status: 'True'}]}",
                "{conditions: []}");

        expect_json("conditions", json_object_get(json_object_get(result, "status"), "conditions"),
                    "[{'type': 'PodResizePending', '$patch': 'delete'}]");
}

static void test_a_takeover_starts_from_the_resources_that_are_shown(void **state) {
        static const struct {
                const char *status;
                int64_t millis; /* 0 if the spec holds */
        } cases[] = {
                { "name: a, state: {running: {}}, resources: {requests: {cpu: 300m}}", 300 },
                { "name: a, state: {running: {}}, resources: {requests: {cpu: 1000m}}", 0 },
                { "name: a, state: {waiting: {}}, resources: {requests: {cpu: 300m}}", 0 },
                { "name: a, state: {running: {}}", 0 },
                { "name: a, state: {running: {}}, resources: {requests: {cpu: much}}", 0 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *object = json_from_text(
                        AT("{metadata: {name: p, namespace: ns, uid: u-1}, spec: {" ONE_CONTAINER(
                                   REQUESTS("cpu: '1'")) "}, status: {containerStatuses: [{%s}]}}",
                           c->status));
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode_assigned(object),
                                                   *reported = reported_spec_read(object, spec);

                expect_int(c->status, reported ? quantity_to_millis(pod_request(reported, RESOURCE_CPU)) : 0,
                           c->millis);
        }
}

static void test_readiness_gates_are_read(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                assigned("", PLAIN "readinessGates: [{conditionType: a}, {conditionType: b}]", "");
        _cleanup_json_ json_t
                *object = json_from_text(
                        "status: {conditions: [{type: b, status: 'False'}, {type: Ready, status: 'True'}]}"),
                *gates = reported_gates_read(object, spec);

        expect_json("gates", gates, "{'b': 'False'}");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_metadata_that_the_server_updates_is_no_change),
                cmocka_unit_test(test_what_keelet_does_not_know_is_named),
                cmocka_unit_test(test_validation_is_left_to_the_server),
                cmocka_unit_test(test_a_pod_that_cannot_be_run_keeps_all_that_is_understood),
                cmocka_unit_test(test_containers_that_cannot_be_told_apart_leave_the_priority),
                cmocka_unit_test(test_a_nul_neither_cuts_a_value_short_nor_breaks_the_json),
                cmocka_unit_test(test_a_uid_that_is_no_file_name_is_no_pod),
                cmocka_unit_test(test_only_the_handler_comes_from_the_class),
                cmocka_unit_test(test_transition_times),
                cmocka_unit_test(test_what_a_patch_replaces_clears_and_leaves),
                cmocka_unit_test(test_the_conditions_of_a_resize_go_when_it_is_over),
                cmocka_unit_test(test_a_takeover_starts_from_the_resources_that_are_shown),
                cmocka_unit_test(test_readiness_gates_are_read),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
