/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/fit.h"
#include "helpers.h"

#define PLAIN ONE_CONTAINER("")
#define ASKS(list) ONE_CONTAINER(REQUESTS(list))
#define LIMITED(list) ONE_CONTAINER(LIMITS(list))
#define MEMORY(bytes) ASKS("memory: " #bytes)
#define GUARANTEED(bytes) LIMITED("cpu: 1m, memory: " #bytes)
#define PORT(fields) "{name: p, image: i, ports: [{containerPort: 1, " fields "}]"
#define SERVES(fields) CONTAINERS(PORT(fields) "}")
#define CRITICAL "priority: 2000000000, "
#define MORE_CRITICAL "priority: 2000001000, "

#define NOT_ENOUGH "Node didn't have enough resource: "
#define NO_VICTIMS \
        "Unexpected error while attempting to recover from admission failure: preemption: error finding a set of pods to preempt: no set of running pods found to reclaim resources: "

typedef struct Case {
        const char *spec, *active_pods[4];
        const char *reason, *message, *victims;
        const char *taints;
        bool pressure, disk_pressure, pid_pressure, is_static, static_residents;
} Case;

static void add_allocatable(Arena *arena, NodeInfo *node, const char *resource, const char *amount) {
        Quantity quantity;

        assert_int_equal(quantity_parse(amount, &quantity), 0);
        assert_int_equal(resource_add_missing(arena, &node->allocatable, resource, quantity), 0);
}

static void run_case(const Case *c) {
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);
        _cleanup_(pod_spec_list_done) PodSpecList active_pods = {};
        _cleanup_(pod_admit_result_done) PodAdmitResult result = {};
        NodeInfo node = { .name = "node", .pressures = { c->pressure, c->disk_pressure, c->pid_pressure } };
        StringPair zone = { "zone", "a" };
        const char *victims = "";
        Error error;

        add_allocatable(&arena, &node, "pods", "4");
        add_allocatable(&arena, &node, "cpu", "1");
        add_allocatable(&arena, &node, "memory", "1000");
        add_allocatable(&arena, &node, "ephemeral-storage", "1k");
        add_allocatable(&arena, &node, "example.com/gpu", "1");
        node.labels = (StringMap){ &zone, 1 };
        assert_int_equal(taints_parse(&arena, strempty(c->taints), &node.taints, &error), 0);

        spec->assigned = !c->is_static;
        for (size_t i = 0; i < ELEMENTSOF(c->active_pods) && c->active_pods[i]; i++) {
                _cleanup_(pod_spec_unrefp) PodSpec *other = pod_from_spec(c->active_pods[i]);

                other->assigned = !c->static_residents;
                assert_int_equal(pod_spec_list_add(&active_pods, other), 0);
        }

        assert_int_equal(
                pod_fit(spec, &node, (const PodSpec *const *) active_pods.items, active_pods.count, &result),
                0);
        expect_text(c->spec, result.reason, strempty(c->reason));
        if (c->message || !c->reason)
                expect_text(c->spec, result.message, strempty(c->message));
        FOREACH_ITEM(index, result.victims)
                victims = arena_printf(&arena, "%s%zu", victims, *index);
        expect_text(c->spec, victims, strempty(c->victims));
}

static void test_pressure(void **state) {
        static const Case cases[] = {
                { PLAIN },
                { PLAIN, .pressure = true, .reason = "Evicted",
                  .message = "The node had condition: [MemoryPressure]. " },
                { PLAIN "os: {name: windows}", .pressure = true, .reason = "Evicted" },
                { MEMORY(1), .pressure = true },
                { PLAIN CRITICAL, .pressure = true },
                { GUARANTEED(1) "tolerations: [{operator: Exists}]", .disk_pressure = true,
                  .reason = "Evicted", .message = "The node had condition: [DiskPressure]. " },
                { MEMORY(1), .pressure = true, .pid_pressure = true, .reason = "Evicted",
                  .message = "The node had condition: [MemoryPressure PIDPressure]. " },
                { PLAIN CRITICAL, .disk_pressure = true, .pid_pressure = true },
                { PLAIN, .pressure = true, .is_static = true },
                { PLAIN "tolerations: [{key: node.kubernetes.io/memory-pressure}]", .pressure = true },
                { PLAIN "tolerations: [{operator: Exists, effect: NoExecute}]", .pressure = true,
                  .reason = "Evicted" },
        };

        FOREACH_ITEM(c, CASES(cases))
                run_case(c);
}

static void test_os(void **state) {
        static const Case cases[] = {
                { PLAIN "os: {name: linux}" },
                { MEMORY(2000) "os: {name: windows}", .reason = "PodOSNotSupported",
                  .message = "Failed to admit pod as the OS field doesn't match node OS" },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *labelled = pod_from_text(
                "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {kubernetes.io/os: windows}}, spec: {" PLAIN
                "}}");
        _cleanup_(pod_admit_result_done) PodAdmitResult result = {};

        FOREACH_ITEM(c, CASES(cases))
                run_case(c);
        assert_int_equal(pod_fit(labelled, &(NodeInfo){ .name = "node" }, NULL, 0, &result), 0);
        assert_string_equal(result.reason, "PodOSSelectorNodeLabelDoesNotMatch");
}

static void test_resources(void **state) {
        static const Case cases[] = {
                { MEMORY(400), { MEMORY(300), MEMORY(300) } },
                { MEMORY(401),
                  { MEMORY(300), MEMORY(300) },
                  "OutOfmemory",
                  NOT_ENOUGH "memory, requested: 401, used: 600, capacity: 1000" },
                { MEMORY(400) "overhead: {memory: 1}",
                  { MEMORY(599) "overhead: {memory: 1}" },
                  "OutOfmemory",
                  NOT_ENOUGH "memory, requested: 401, used: 600, capacity: 1000" },
                { ASKS("memory: 2k, cpu: 1.5"),
                  {},
                  "OutOfcpu",
                  NOT_ENOUGH "cpu, requested: 1500, used: 0, capacity: 1000" },
                { ASKS("cpu: 2"),
                  { PLAIN, PLAIN, PLAIN, PLAIN },
                  "OutOfpods",
                  NOT_ENOUGH "pods, requested: 1, used: 4, capacity: 4" },
                { PLAIN, { PLAIN, PLAIN, MEMORY(2000) } },
                { MEMORY(12E), { MEMORY(12E), MEMORY(12E) }, "OutOfmemory" },
                { PLAIN INIT_CONTAINERS(CONTAINER("i", REQUESTS("cpu: 2"))), {}, "OutOfcpu" },
                { PLAIN POD_LEVEL(REQUESTS("cpu: 2")), {}, "OutOfcpu" },
                { ASKS("ephemeral-storage: 2k"), {}, "OutOfephemeral-storage" },
                { LIMITED("cpu: 1, hugepages-2Mi: 2Mi"), {}, "OutOfhugepages-2Mi" },
                { LIMITED("example.com/gpu: 1") },
                { LIMITED("example.com/gpu: 1"), { LIMITED("example.com/gpu: 1") }, "OutOfexample.com/gpu" },
                { LIMITED("example.com/unlisted: 1") },
                { MEMORY(2000) "nodeName: other", {}, "OutOfmemory" },
        };

        FOREACH_ITEM(c, CASES(cases))
                run_case(c);
}

static void test_predicates(void **state) {
        static const Case cases[] = {
                { PLAIN "nodeSelector: {zone: a}, nodeName: node" },
                { PLAIN "nodeSelector: {zone: b}, nodeName: other",
                  {},
                  "NodeAffinity",
                  "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector" },
                { PLAIN "nodeName: other",
                  {},
                  "NodeName",
                  "Predicate NodeName failed: node(s) didn't match the requested node name" },
                { SERVES("hostPort: 80"),
                  { PLAIN, SERVES("hostPort: 80") },
                  "NodePorts",
                  "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
                  .taints = "k:NoExecute" },
                { SERVES(""), { SERVES("") } },
                { SERVES("") "hostNetwork: true", { SERVES("hostPort: 1") }, "NodePorts" },
                { SERVES("hostPort: 80"),
                  { SERVES("hostPort: 81"), SERVES("hostPort: 80, protocol: UDP") } },
                { SERVES("hostPort: 80, hostIP: 192.0.2.1"), { SERVES("hostPort: 80, hostIP: 192.0.2.2") } },
                { SERVES("hostPort: 80, hostIP: 192.0.2.1"),
                  { SERVES("hostPort: 80, hostIP: 192.0.2.1") },
                  "NodePorts" },
                { SERVES("hostPort: 80, hostIP: 192.0.2.1"),
                  { SERVES("hostPort: 80, hostIP: 0.0.0.0") },
                  "NodePorts" },
                { SERVES("hostPort: 80"), { PLAIN INIT_CONTAINERS(PORT("hostPort: 80") "}") } },
                { PLAIN INIT_CONTAINERS(PORT("hostPort: 80") "}"), { SERVES("hostPort: 80") } },
                { PLAIN INIT_CONTAINERS(PORT("hostPort: 80") ", restartPolicy: Always}"),
                  { SERVES("hostPort: 80") },
                  "NodePorts" },
                { PLAIN,
                  {},
                  "TaintToleration",
                  "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate",
                  .taints = "k:NoExecute" },
                { PLAIN, .taints = "k:NoSchedule,k:PreferNoSchedule" },
                { PLAIN, .taints = "k:NoExecute", .is_static = true },
                { PLAIN "tolerations: [{key: k}]", .taints = "k:NoExecute" },
                { PLAIN "tolerations: [{key: k}]", .taints = "k:NoExecute,l:NoExecute",
                  .reason = "TaintToleration" },
        };

        FOREACH_ITEM(c, CASES(cases))
                run_case(c);
}

static void test_preemption(void **state) {
        static const Case cases[] = {
                { CRITICAL MEMORY(500), { MEMORY(500) } },
                { MEMORY(500), { MEMORY(600) }, .is_static = true, .victims = "0" },
                /* One pod rather than two, and the smallest that is enough. */
                { CRITICAL MEMORY(200),
                  { MEMORY(100), MEMORY(250), MEMORY(100), MEMORY(550) },
                  .victims = "1" },
                { CRITICAL MEMORY(200),
                  { ASKS("memory: 500, cpu: 1m"), ASKS("memory: 500, cpu: 2m") },
                  .victims = "0" },
                { CRITICAL ASKS("memory: 300, cpu: 300m"),
                  { MEMORY(700), ASKS("memory: 300, cpu: 300m"), ASKS("cpu: 700m") },
                  .victims = "1" },
                /* But two Burstable pods rather than a Guaranteed one. */
                { CRITICAL MEMORY(400), { GUARANTEED(600), MEMORY(200), MEMORY(200) }, .victims = "12" },
                /* When a Guaranteed pod must go, it may save the others. */
                { CRITICAL MEMORY(600),
                  { GUARANTEED(600), MEMORY(200), MEMORY(200), PLAIN },
                  .victims = "0" },
                { CRITICAL MEMORY(700), { GUARANTEED(600), MEMORY(100), MEMORY(300) }, .victims = "10" },
                { CRITICAL PLAIN, { GUARANTEED(1), PLAIN, MEMORY(1), MEMORY(1) }, .victims = "1" },
                { CRITICAL MEMORY(500), { MEMORY(600) "priority: 1000000000" }, .victims = "0" },
                { MORE_CRITICAL MEMORY(500), { CRITICAL MEMORY(600) }, .victims = "0" },
                { CRITICAL MEMORY(500),
                  { CRITICAL MEMORY(600), MEMORY(400) },
                  "UnexpectedAdmissionError",
                  NO_VICTIMS "[(res: memory, q: 100), ]" },
                { MORE_CRITICAL MEMORY(500),
                  { MEMORY(600) },
                  "UnexpectedAdmissionError",
                  .static_residents = true },
                { MEMORY(500), { CRITICAL MEMORY(600) }, "UnexpectedAdmissionError", .is_static = true },
                { CRITICAL ASKS("cpu: 2, memory: 1001"),
                  { PLAIN, PLAIN, PLAIN, PLAIN },
                  "UnexpectedAdmissionError",
                  NO_VICTIMS "[(res: cpu, q: 1000), (res: memory, q: 1), ]" },
                { CRITICAL MEMORY(500) "nodeName: other", { MEMORY(600) }, "NodeName" },
                { CRITICAL SERVES("hostPort: 80"), { SERVES("hostPort: 80") }, "NodePorts" },
        };

        FOREACH_ITEM(c, CASES(cases))
                run_case(c);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_pressure),   cmocka_unit_test(test_os),
                cmocka_unit_test(test_resources),  cmocka_unit_test(test_predicates),
                cmocka_unit_test(test_preemption),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
