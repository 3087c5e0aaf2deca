/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cgroup values, and their explanation. */
#include "admission/admission.h"
#include "cgroup/explain.h"
#include "helpers.h"

#define BOTH(cpu, memory) LIMITS("cpu: " cpu ", memory: " memory)
#define OVERHEAD "overhead: {cpu: 250m, memory: 120Mi}, "

static const Machine machine = {
        .cpu_millis = 4000,
        .memory_bytes = 16 * GIB,
        .pids = 32768,
        .hugepages = { { 2 * MIB, 512 * MIB }, { GIB, 0 } },
        .n_hugepages = 2,
};

typedef struct Sizing {
        const char *spec;
        int64_t shares, quota_usec, memory_bytes, hugetlb_2mi_bytes;
} Sizing;

static void expect_sizing(const Sizing *expected, CgroupLimits limits) {
        expect_int(expected->spec, limits.cpu_shares, expected->shares);
        expect_int(expected->spec, limits.cpu_quota_usec, expected->quota_usec);
        expect_int(expected->spec, limits.memory_bytes, expected->memory_bytes);
        expect_int(expected->spec, limits.pids, UNLIMITED);
        expect_int(expected->spec, limits.n_hugetlb, 2);
        expect_int(expected->spec, limits.hugetlb[0].max_bytes, expected->hugetlb_2mi_bytes);
        expect_int(expected->spec, limits.hugetlb[1].max_bytes, 0);
}

static void test_cpu_conversions(void **state) {
        static const struct {
                int64_t millis, shares, weight, quota_usec, systemd_usec;
        } cases[] = {
                { 0, 2, 1, UNLIMITED, UNLIMITED },
                { 1, 2, 1, 1000, 1000 },
                { 100, 102, 4, 10000, 10000 },
                { 250, 256, 10, 25000, 25000 },
                { 251, 257, 10, 25100, 26000 },
                { 1000, 1024, 39, 100000, 100000 },
                { 4000, 4096, 157, 400000, 400000 },
                { 300000, 262144, 10000, 30000000, 30000000 },
                { INT64_MAX, 262144, 10000, UNLIMITED, UNLIMITED },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                assert_int_equal(cpu_shares_from_millis(c->millis), c->shares);
                assert_int_equal(cpu_weight_from_shares(c->shares), c->weight);
                assert_int_equal(cpu_quota_from_millis(c->millis), c->quota_usec);
                assert_int_equal(cpu_quota_for_systemd(c->quota_usec), c->systemd_usec);
        }
}

static void test_file_texts(void **state) {
        assert_string_equal(limit_format(UNLIMITED).text, "max");
        assert_string_equal(cpu_max_format(UNLIMITED).text, "max 100000");
        assert_string_equal(hugetlb_file_name(64 * KIB).text, "hugetlb.64KB.max");
        assert_string_equal(hugetlb_file_name(2 * MIB).text, "hugetlb.2MB.max");
        assert_string_equal(hugetlb_file_name(GIB).text, "hugetlb.1GB.max");
}

static void test_pod(void **state) {
        static const Sizing cases[] = {
                { ONE_CONTAINER("") OVERHEAD, 2, UNLIMITED, UNLIMITED },
                { ONE_CONTAINER(BOTH("1", "100Mi")) OVERHEAD, 1280, 125000, 220 * MIB },
                { ONE_CONTAINER(LIMITS("memory: 100Mi")) OVERHEAD, 256, UNLIMITED, 220 * MIB },
                { ONE_CONTAINER(REQUESTS("cpu: 500m") BOTH("2", "0")), 512, 200000, UNLIMITED },
                { CONTAINERS(CONTAINER("a", BOTH("1", "1Mi")) CONTAINER("b", LIMITS("cpu: 1"))), 2048,
                  200000, UNLIMITED },
                /* Summed before rounding. */
                { CONTAINERS(CONTAINER("a", LIMITS("memory: 1500m"))
                                     CONTAINER("b", LIMITS("memory: 1500m"))),
                  2, UNLIMITED, 3 },
                /* Each resource has its own peak. */
                { INIT_CONTAINERS(CONTAINER("i", BOTH("2", "10Mi"))) ONE_CONTAINER(BOTH("1", "100Mi")), 2048,
                  200000, 100 * MIB },
                /* An init container runs beside the sidecars before it, and not those after it. */
                { INIT_CONTAINERS(SIDECAR("s", BOTH("1", "50Mi")) CONTAINER("i", BOTH("1", "500Mi"))
                                          SIDECAR("t", BOTH("1", "70Mi"))) ONE_CONTAINER(BOTH("1", "100Mi")),
                  3072, 300000, 550 * MIB },
                /* One without a limit leaves the pod without, unless an earlier sidecar has one. */
                { INIT_CONTAINERS(CONTAINER("i", "")) ONE_CONTAINER(BOTH("1", "100Mi")), 1024, UNLIMITED,
                  UNLIMITED },
                { INIT_CONTAINERS(SIDECAR("s", LIMITS("memory: 50Mi")) CONTAINER("i", ""))
                          ONE_CONTAINER(BOTH("1", "100Mi")),
                  1024, UNLIMITED, 150 * MIB },
                { ONE_CONTAINER("") POD_LEVEL(BOTH("2", "1Gi")) OVERHEAD, 2304, 225000, 1144 * MIB },
                { ONE_CONTAINER(BOTH("1", "100Mi")) POD_LEVEL(LIMITS("memory: 1Gi")), 1024, 100000, GIB },
                { ONE_CONTAINER(LIMITS("cpu: 1, hugepages-2Mi: 8Mi")) "overhead: {hugepages-2Mi: 2Mi}", 1024,
                  100000, UNLIMITED, 10 * MIB },
                { ONE_CONTAINER(BOTH("12E", "12E")) OVERHEAD, 262144, UNLIMITED, UNLIMITED },
        };
        _cleanup_(config_freep) Config *config = config_new();

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                expect_sizing(c, pod_limits(spec, config, &machine));
        }
}

static void test_container(void **state) {
        static const Sizing cases[] = {
                { ONE_CONTAINER(""), 2, UNLIMITED, UNLIMITED },
                { ONE_CONTAINER(REQUESTS("cpu: 250m") BOTH("1", "100Mi")) OVERHEAD, 256, 100000, 100 * MIB },
                { ONE_CONTAINER(REQUESTS("cpu: 0") LIMITS("cpu: 1, hugepages-2Mi: 4Mi")), 2, 100000,
                  UNLIMITED, 4 * MIB },
                { ONE_CONTAINER("") POD_LEVEL(LIMITS("cpu: 2, memory: 1Gi, hugepages-2Mi: 4Mi")), 2048,
                  200000, GIB, 4 * MIB },
                { ONE_CONTAINER(BOTH("1", "100Mi")) POD_LEVEL(BOTH("2", "1Gi")), 1024, 100000, 100 * MIB },
        };
        _cleanup_(config_freep) Config *config = config_new();

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                expect_sizing(c, container_limits(spec, spec->containers.items, config, &machine));
        }
}

static void test_settings_reach_the_pod(void **state) {
        _cleanup_(config_freep) Config *config =
                config_from_settings("cpuCFSQuota: false\npodPidsLimit: 64");
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(ONE_CONTAINER(BOTH("1", "1Gi")));

        assert_int_equal(pod_limits(spec, config, &machine).pids, 64);
        assert_int_equal(pod_limits(spec, config, &machine).cpu_quota_usec, UNLIMITED);
        assert_int_equal(container_limits(spec, spec->containers.items, config, &machine).cpu_quota_usec,
                         UNLIMITED);
}

#define RESERVED                                             \
        "kubeReserved: {cpu: 250m, memory: 1Gi, pid: 700}\n" \
        "systemReserved: {cpu: 750m, memory: 1Gi, pid: 68}\n"

static void test_tree_and_allocatable(void **state) {
        static const struct {
                const char *settings;
                int64_t shares, memory_bytes, pids;
                Allocatable allocatable; /* less 100Mi of threshold and 512Mi of huge pages */
        } cases[] = {
                { "", 4096, 16 * GIB, 32768, { 4000, 16 * GIB - 612 * MIB } },
                { RESERVED, 3072, 14 * GIB, 32000, { 3000, 14 * GIB - 612 * MIB } },
                { RESERVED "enforceNodeAllocatable: []",
                  4096,
                  16 * GIB,
                  32768,
                  { 3000, 14 * GIB - 612 * MIB } },
                { "evictionHard: {memory.available: 25%}",
                  4096,
                  16 * GIB,
                  32768,
                  { 4000, 12 * GIB - 512 * MIB } },
                { "kubeReserved: {cpu: 5, memory: 12E, pid: 40000}", 2, 0, 0, { 0, 0 } },
        };
        CgroupLimits level = qos_level_limits(1500, &machine);

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);
                CgroupLimits tree = tree_limits(config, &machine);
                Allocatable allocatable = node_allocatable(config, &machine);

                expect_int(c->settings, tree.cpu_shares, c->shares);
                expect_int(c->settings, tree.cpu_quota_usec, UNLIMITED);
                expect_int(c->settings, tree.memory_bytes, c->memory_bytes);
                expect_int(c->settings, tree.pids, c->pids);
                expect_int(c->settings, allocatable.cpu_millis, c->allocatable.cpu_millis);
                expect_int(c->settings, allocatable.memory_bytes, c->allocatable.memory_bytes);
        }
        assert_int_equal(level.cpu_shares, 1536);
        assert_true(level.memory_bytes == UNLIMITED && level.hugetlb[0].max_bytes == UNLIMITED);
}

#define IN_MEMORY(fields) "volumes: [{name: v, emptyDir: {medium: Memory, " fields "}}]"

static void test_memory_volume(void **state) {
        static const struct {
                const char *spec;
                int64_t bytes;
        } cases[] = {
                { ONE_CONTAINER("") IN_MEMORY(""), 16 * GIB - 612 * MIB },
                { ONE_CONTAINER(LIMITS("memory: 1Gi")) IN_MEMORY("sizeLimit: 2Gi"), GIB },
                { ONE_CONTAINER(LIMITS("memory: 1Gi")) IN_MEMORY("sizeLimit: 5Mi"), 5 * MIB },
        };
        _cleanup_(config_freep) Config *config = config_new();

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                expect_int(c->spec, memory_volume_bytes(spec, spec->volumes.items, config, &machine),
                           c->bytes);
        }
}

static json_t *explain(const char *fields) {
        _cleanup_(local_policy_done) LocalPolicy policy = policy_from_text(
                "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata-fc},"
                " handler: kata-fc,"
                " overhead: {podFixed: {memory: 120Mi, cpu: 250m}}}");
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config = config_new();
        _cleanup_(pod_spec_unrefp) PodSpec *wanted = pod_from_spec(fields);
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_admit(wanted, &policy, &machine, &problems);

        assert_non_null(spec);
        return pod_explain(spec, config, &machine);
}

/* The example of Kubernetes' documentation on pod overhead. */
#define KATA_POD                                                                                 \
        "runtimeClassName: kata-fc, " CONTAINERS(CONTAINER("busybox-ctr", BOTH("500m", "100Mi")) \
                                                         CONTAINER("nginx-ctr", BOTH("1500m", "100Mi")))

static void test_explain_values(void **state) {
        static const StringPair members[] = {
                { "name", "'p'" },
                { "qosClass", "'Guaranteed'" },
                { "priority", "0" },
                { "runtimeHandler", "'kata-fc'" },
                { "cgroup",
                  "{'cpu.weight': '88', 'cpu.max': '225000 100000', 'memory.low': '335544320', 'memory.max': '335544320'}" },
                { "warnings", "[]" },
        };
        _cleanup_json_ json_t *json = explain(KATA_POD),
                              *bare = explain(ONE_CONTAINER("") "os: {name: windows}");
        const json_t *containers = json_object_get(json, "containers");

        FOREACH_ITEM(member, CASES(members))
                expect_json(member->key, json_object_get(json, member->key), member->value);
        assert_null(json_object_get(json, "refusal"));
        assert_int_equal(json_array_size(containers), 2);
        expect_json(
                "container", json_array_get(containers, 1),
                "{'name': 'nginx-ctr', 'kind': 'regular', 'oomScoreAdj': -997,"
                " 'cgroup': {'cpu.max': '150000 100000', 'memory.max': '104857600'},"
                " 'requests': {'cpu': '1500m', 'memory': '100Mi'}, 'limits': {'cpu': '1500m', 'memory': '100Mi'},"
                " 'reasons': {'oomScoreAdj': 'fixed for Guaranteed pods'}}");

        expect_json("bare", json_object_get(bare, "cgroup"),
                    "{'cpu.weight': '1', 'cpu.max': 'max 100000', 'memory.max': 'max'}");
        assert_non_null(startswith(strempty(json_get_string(bare, "refusal")), "spec.os.name"));
}

static void test_explain_words(void **state) {
        static const struct {
                const char *spec, *file, *reason;
        } cases[] = {
                { KATA_POD, "memory.max",
                  "limits 100Mi (busybox-ctr) + 100Mi (nginx-ctr) + 120Mi (overhead) = 320Mi" },
                { KATA_POD, "cpu.max",
                  "limits 500m (busybox-ctr) + 1500m (nginx-ctr) + 250m (overhead) = 2250m" },
                { ONE_CONTAINER(REQUESTS("cpu: 1")), "cpu.weight",
                  "requests 1 (a), which is 1024 shares; 1 + (1024 - 2) * 9999 / 262142" },
                { ONE_CONTAINER("") OVERHEAD, "cpu.weight", "a BestEffort pod has the lowest weight" },
                { ONE_CONTAINER("") OVERHEAD, "memory.max",
                  "container a has no memory limit, so the pod has none" },
                { ONE_CONTAINER(LIMITS("cpu: 255m")), "cpu.max",
                  "limits 255m (a); the systemd driver rounds this up to 26000, a whole percent of a CPU" },
                { ONE_CONTAINER(LIMITS("memory: 1Mi")) POD_LEVEL(LIMITS("memory: 1Gi")), "memory.max",
                  "limits 1Gi (pod level)" },
                { INIT_CONTAINERS(SIDECAR("s", LIMITS("memory: 5Mi")) CONTAINER("i", LIMITS("memory: 50Mi"))
                                          SIDECAR("t", LIMITS("memory: 7Mi")))
                          ONE_CONTAINER(LIMITS("memory: 10Mi")),
                  "memory.max", "limits 5Mi (s) + 50Mi (i, the init peak) = 55Mi" },
                { ONE_CONTAINER(LIMITS("cpu: 1, hugepages-2Mi: 8Mi")), "hugetlb.2MB.max",
                  "requests 8Mi (a)" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *json = explain(c->spec);

                expect_text(c->spec, json_get_string(json_object_get(json, "reasons"), c->file), c->reason);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_cpu_conversions),
                cmocka_unit_test(test_file_texts),
                cmocka_unit_test(test_pod),
                cmocka_unit_test(test_container),
                cmocka_unit_test(test_settings_reach_the_pod),
                cmocka_unit_test(test_tree_and_allocatable),
                cmocka_unit_test(test_memory_volume),
                cmocka_unit_test(test_explain_values),
                cmocka_unit_test(test_explain_words),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
