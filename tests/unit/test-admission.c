/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Local policy, and what it does to a pod. */
#include "admission/admission.h"
#include "api/pod/qos.h"
#include "helpers.h"

#define KATA RUNTIME_CLASS("kata", "handler: kata-fc, overhead: {podFixed: {cpu: 250m, memory: 120Mi}}")
#define PICKY            \
        RUNTIME_CLASS(   \
                "picky", \
                "handler: h, scheduling: {nodeSelector: {disk: ssd}, tolerations: [{key: a, operator: Exists}]}")
#define HIGH PRIORITY_CLASS("high", "value: 1000")
#define USUAL PRIORITY_CLASS("usual", "value: -5, globalDefault: true")
#define PLAIN ONE_CONTAINER("")

static const Machine machine = { .hugepages = { { 2 * MIB, 64 * MIB } }, .n_hugepages = 1 };

/* The policy and the wanted pod are gone by the time it returns, so the result must stand alone. */
static PodSpec *admit(const char *policy_text, const char *fields, const Machine *on, Problems *problems) {
        _cleanup_(local_policy_done) LocalPolicy policy = policy_from_text(policy_text);
        _cleanup_(pod_spec_unrefp) PodSpec *wanted = pod_from_spec(fields);
        PodSpec *admitted = pod_admit(wanted, &policy, on, problems);

        assert_non_null(admitted);
        assert_ptr_not_equal(admitted, wanted);
        assert_null(wanted->runtime_handler);
        return admitted;
}

static void test_invalid_policy_is_left_out(void **state) {
        static const struct {
                const char *text, *path, *words;
        } cases[] = {
                { KATA, "metadata.name", "defined already" },
                { RUNTIME_CLASS("r", ""), "handler", "required" },
                { RUNTIME_CLASS("r", "handler: a.b"), "handler", "not a valid name" },
                { RUNTIME_CLASS("r", "handler: h, overhead: {cpu: 1}"), "overhead.cpu", "unknown field" },
                { RUNTIME_CLASS("r", "handler: h, overhead: {podFixed: {mem: 1}}"), "overhead.podFixed.mem",
                  "unknown resource" },
                { PRIORITY_CLASS("usual", "value: 1"), "metadata.name", "defined already" },
                { PRIORITY_CLASS("null", "value: 1"), "metadata.name", "required" },
                { PRIORITY_CLASS("system-mine", "value: 1"), "metadata.name", "reserved" },
                { PRIORITY_CLASS("p", "value: 1000000001"), "value", "out of range" },
                { PRIORITY_CLASS("p", "globalDefault: true"), "globalDefault", "\"usual\" is the default" },
                { POLICY("node.k8s.io/v1beta1", "RuntimeClass", "r", "handler: h"), "apiVersion",
                  "gone since Kubernetes 1.25" },
                { LIMIT_RANGE("{type: container}"), "spec.limits[0].type", "use Container" },
                { LIMIT_RANGE("{type: Container, min: {cpu: 2}, max: {cpu: 1}}"), "spec.limits[0].min.cpu",
                  "above the max" },
                { LIMIT_RANGE("{type: Pod, default: {cpu: 1}}"), "spec.limits[0].default",
                  "only containers" },
                { QUOTA("hard: {mem: 1Gi}"), "spec.hard.mem", "unknown resource" },
                { QUOTA("hard: {cpu: 1}, scopes: [BestEffort]"), "spec.scopes[0]", "cannot limit cpu" },
                { POLICY("v1", "Secret", "s", "data: {key: plain text}"), "data.key", "stringData" },
                { POLICY("v1", "ConfigMap", "c", "data: {port: 80}"), "data.port", "quotes" },
                { POLICY("v1", "Node", "n1", "spec: {taints: [{key: a}]}"), "spec.taints[0].effect",
                  "NoSchedule" },
                { POLICY("v1", "LimitRnage", "l", ""), "kind", "did you mean \"LimitRange\"" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text = text_printf(KATA USUAL "%s" HIGH, c->text);
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(local_policy_done) LocalPolicy policy = policy_decode_text(text, &problems);

                expect_problem(&problems, SEVERITY_ERROR, c->path, 3, c->words);
                expect_problem_count(&problems, 1);
                expect_int(c->text, policy.objects.count, 3);
        }
}

static void test_priority(void **state) {
        static const struct {
                const char *policy, *spec, *class_name;
                int64_t priority;
        } cases[] = {
                { HIGH, PLAIN, NULL, 0 },
                { HIGH USUAL, PLAIN, "usual", -5 },
                { HIGH, PLAIN "priority: 0", NULL, 0 },
                { HIGH USUAL, PLAIN "priority: -5", "usual", -5 },
                { HIGH USUAL, PLAIN "priorityClassName: high", "high", 1000 },
                { HIGH, PLAIN "priorityClassName: high, priority: 1000", "high", 1000 },
                { "", PLAIN "priorityClassName: system-cluster-critical", "system-cluster-critical",
                  2000000000 },
                { "", PLAIN "priorityClassName: system-node-critical", "system-node-critical", 2000001000 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(pod_spec_unrefp) PodSpec *spec = admit(c->policy, c->spec, &machine, &problems);

                expect_text(c->spec, spec->refusal, NULL);
                expect_text(c->spec, spec->priority_class_name, c->class_name);
                expect_int(c->spec, spec->priority.value, c->priority);
        }
}

static void test_runtime_class(void **state) {
        static const struct {
                const char *spec, *handler, *overhead;
        } cases[] = {
                { PLAIN, NULL, "null" },
                { PLAIN "runtimeClassName: kata", "kata-fc", "{'cpu': '250m', 'memory': '120Mi'}" },
                { PLAIN "runtimeClassName: kata, overhead: {memory: 122880Ki, cpu: 0.25}", "kata-fc",
                  "{'cpu': '250m', 'memory': '120Mi'}" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(pod_spec_unrefp) PodSpec *spec = admit(KATA, c->spec, &machine, &problems);
                _cleanup_json_ json_t *json = pod_spec_to_json(spec);

                expect_text(c->spec, spec->refusal, NULL);
                expect_text(c->spec, spec->runtime_handler, c->handler);
                expect_json(c->spec,
                            json_object_get(json_object_get(json, "spec"), "overhead") ?: json_null(),
                            c->overhead);
        }
}

static void test_refusals(void **state) {
        static const struct {
                const char *spec, *path, *words;
        } cases[] = {
                { PLAIN "priorityClassName: low", "spec.priorityClassName", "\"low\" not found" },
                { PLAIN "priorityClassName: high, priority: 1", "spec.priority", "differs from the 1000" },
                { PLAIN "runtimeClassName: gvisor", "spec.runtimeClassName", "\"gvisor\" not found" },
                { PLAIN "runtimeClassName: kata, overhead: {cpu: 250m}", "spec.overhead", "differs" },
                { ONE_CONTAINER(LIMITS("cpu: 1, hugepages-1Gi: 1Gi")),
                  "spec.containers[0].resources.limits.hugepages-1Gi", "that size" },
                { PLAIN "runtimeClassName: picky, tolerations: [{key: b, operator: Exists, value: c}]",
                  "spec.tolerations[0].value", "remove" },
                { PLAIN "priority: 7", "spec.priority", "differs from the 0" },
                { PLAIN "preemptionPolicy: Never", "spec.preemptionPolicy", "set it in a PriorityClass" },
                { PLAIN "overhead: {cpu: 1}", "spec.overhead", "only a RuntimeClass" },
                { PLAIN "runtimeClassName: picky, nodeSelector: {disk: hdd}", "spec.nodeSelector.disk",
                  "conflicts" },
                { ONE_CONTAINER(LIMITS("hugepages-2Mi: 2Mi")),
                  "spec.containers[0].resources.limits.hugepages-2Mi", "huge pages" },
                { ONE_CONTAINER(REQUESTS("cpu: 1, hugepages-2Mi: 2Mi")),
                  "spec.containers[0].resources.requests.hugepages-2Mi", "limit" },
                { PLAIN POD_LEVEL(LIMITS("cpu: 1, hugepages-1Gi: 1Gi")),
                  "spec.resources.limits.hugepages-1Gi", "that size" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(pod_spec_unrefp) PodSpec *spec =
                        admit(KATA HIGH PICKY, c->spec, &machine, &problems);

                expect_problem(&problems, SEVERITY_REFUSAL, c->path, 0, c->words);
                expect_problem_count(&problems, 1);
                assert_non_null(strstr(strempty(spec->refusal), c->words));
        }
}

static void test_huge_pages_that_pass(void **state) {
        _cleanup_(problems_done) Problems problems = {};

        pod_spec_unref(admit("", ONE_CONTAINER(LIMITS("cpu: 1, hugepages-2Mi: 2Mi, hugepages-1Gi: 0")),
                             &machine, &problems));
        pod_spec_unref(admit("", ONE_CONTAINER(LIMITS("cpu: 1, hugepages-1Gi: 1Gi")), NULL, &problems));
        expect_problem_count(&problems, 0);
}

static void test_earlier_findings_stay_with_the_pod(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = admit(
                "",
                CONTAINERS(
                        "{name: a, image: i, readinessProbe: {tcpSocket: {port: none}}}") "os: {name: windows}, runtimeClassName: kata",
                &machine, &problems);

        expect_problem_count(&problems, 1);
        assert_non_null(startswith(spec->refusal, "spec.os.name: "));
        assert_non_null(strstr(spec->refusal, "; spec.runtimeClassName: "));
        assert_int_equal(spec->warnings.count, 1);
}

static void test_scheduling_is_merged(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = admit(
                PICKY,
                PLAIN
                "runtimeClassName: picky, nodeSelector: {zone: a}, tolerations: [{key: a, value: b}, {key: c, value: d}]",
                &machine, &problems);
        _cleanup_json_ json_t *json = pod_spec_to_json(spec),
                              *placement = JSON_PICK(json_object_get(json, "spec"), "nodeSelector",
                                                     "tolerations");

        expect_problem_count(&problems, 0);
        expect_json(
                "merged", placement,
                "{'nodeSelector': {'disk': 'ssd', 'zone': 'a'}, 'tolerations': [{'key': 'c', 'value': 'd'}, {'key': 'a', 'operator': 'Exists'}]}");
}

static void test_defaults_come_before_checks(void **state) {
        static const char policy[] = LIMIT_RANGE(
                "{type: Container, default: {cpu: 500m}, defaultRequest: {cpu: 250m}, maxLimitRequestRatio: {cpu: 2}}, {type: Pod, max: {cpu: 1}}");
        static const struct {
                const char *spec, *refusal;
                int64_t request_millis;
        } cases[] = {
                { PLAIN, NULL, 250 },
                { ONE_CONTAINER(LIMITS("cpu: 1")), NULL, 1000 },
                { ONE_CONTAINER(REQUESTS("cpu: 600m")), "after the defaults of LimitRange \"range\"", 600 },
                { ONE_CONTAINER(REQUESTS("cpu: 100m")), "5 times the request", 100 },
                { CONTAINERS(CONTAINER("a", "") CONTAINER("b", "") CONTAINER("c", "")),
                  "limits.cpu is 1500m", 250 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(pod_spec_unrefp) PodSpec *spec = admit(policy, c->spec, &machine, &problems);

                if (!spec->refusal || !c->refusal || !strstr(spec->refusal, c->refusal))
                        expect_text(c->spec, spec->refusal, c->refusal);
                expect_int(c->spec,
                           quantity_to_millis(resource_get(
                                   &spec->containers.items->resources.bounds[BOUND_REQUEST], "cpu")),
                           c->request_millis);
        }
}

static void test_what_a_cluster_changes_for_a_static_pod(void **state) {
        static const struct {
                const char *spec;
                bool runs_alone, runs_joined, is_critical_joined;
        } cases[] = {
                { PLAIN, true, true, true },
                { PLAIN "priority: 0", true, true, false },
                { PLAIN "priorityClassName: theirs, priority: 7", false, true, false },
                { PLAIN "volumes: [{name: v, secret: {secretName: s}}]", true, false, true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(pod_spec_unrefp)
                        PodSpec *wanted = pod_from_spec(c->spec),
                                *alone = pod_admit(wanted, &(LocalPolicy){}, &machine, &problems),
                                *joined = pod_admit(wanted, &(LocalPolicy){ .in_cluster = true }, &machine,
                                                    &problems),
                                *restored = pod_spec_copy(joined);

                expect_int(c->spec, !alone->refusal, c->runs_alone);
                expect_int(c->spec, !joined->refusal, c->runs_joined);
                expect_int(c->spec, pod_is_critical(alone), false);
                expect_int(c->spec, pod_is_critical(joined), c->is_critical_joined);
                expect_int(c->spec, pod_is_critical(restored), c->is_critical_joined);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_invalid_policy_is_left_out),
                cmocka_unit_test(test_priority),
                cmocka_unit_test(test_runtime_class),
                cmocka_unit_test(test_refusals),
                cmocka_unit_test(test_what_a_cluster_changes_for_a_static_pod),
                cmocka_unit_test(test_scheduling_is_merged),
                cmocka_unit_test(test_defaults_come_before_checks),
                cmocka_unit_test(test_huge_pages_that_pass),
                cmocka_unit_test(test_earlier_findings_stay_with_the_pod),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
