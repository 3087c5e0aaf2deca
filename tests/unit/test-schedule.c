/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who starts, waits and is preempted on a node without a cluster. */
#include "helpers.h"
#include "standalone/schedule.h"
#include "standalone/victims.h"

#define POD(priority, memory, more) \
        ONE_CONTAINER(REQUESTS("memory: " #memory "Mi")) "priority: " #priority ", " more
#define PORT(priority) \
        CONTAINERS("{name: a, image: i, ports: [{containerPort: 80, hostPort: 80}]}") "priority: " #priority
#define NODE(spec) POLICY("v1", "Node", "n1, labels: {disk: ssd}", "spec: {" spec "}")
#define BOUND(spec) \
        { SCHEDULING_BOUND, spec }
#define PENDING(spec) \
        { SCHEDULING_PENDING, spec }

/* The node has 1000Mi. The outcome has a word for each pod: "-", "start", "preempt" or why it waits. */
typedef struct Scene {
        const char *label, *outcome;
        struct {
                SchedulingState state;
                const char *spec;
                bool is_replacement;
        } pods[6];
        const char *policy;
        Cordon cordon;
} Scene;

static void run_case(const Scene *scene) {
        static const Machine machine = { .cpu_millis = 2000, .memory_bytes = 1000 * MIB };
        static const char *const words[] = {
                [SCHEDULE_NONE] = "-", [SCHEDULE_START] = "start", [SCHEDULE_PREEMPT] = "preempt"
        };
        _cleanup_(config_freep) Config *config =
                config_from_settings("maxPods: 4\nevictionHard: {memory.available: 0%}");
        _cleanup_(local_policy_done) LocalPolicy policy = policy_from_text(strempty(scene->policy));
        _cleanup_(pod_spec_list_done) PodSpecList specs = {};
        _cleanup_(arena_done) Arena arena = {};
        SchedulerNode node = { node_info_standalone(&arena, "n1", config, &machine, &policy), &policy,
                               scene->cordon, true };
        SchedulerPod buffer[ELEMENTSOF(scene->pods)];
        SchedulerPods entries = { buffer };
        const char *outcome = NULL;

        for (size_t i = 0; i < ELEMENTSOF(scene->pods) && scene->pods[i].spec; i++) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(scene->pods[i].spec);

                assert_int_equal(pod_spec_list_add(&specs, spec), 0);
                buffer[entries.count++] =
                        (SchedulerPod){ spec, scene->pods[i].state, scene->pods[i].is_replacement,
                                        .since = (usec_t) i };
        }

        assert_int_equal(schedule(&arena, &node, &entries), 0);
        FOREACH_ITEM(entry, entries)
                outcome = arena_printf(&arena, "%s%s%s", strempty(outcome), outcome ? " " : "",
                                       words[entry->result] ?: entry->reason);
        expect_text(scene->label, outcome, scene->outcome);
}

static void test_every_resource_counts(void **state) {
        _cleanup_(pod_spec_unrefp)
                PodSpec *low = pod_from_spec(ONE_CONTAINER(LIMITS("a.io/r39: 1")) "priority: 0"),
                        *high = pod_from_spec(ONE_CONTAINER(LIMITS("a.io/r39: 1")) "priority: 1");
        SchedulerPod buffer[] = { { low, SCHEDULING_BOUND },
                                  { low, SCHEDULING_PENDING },
                                  { high, SCHEDULING_PENDING } };
        _cleanup_(arena_done) Arena arena = {};
        SchedulerNode node = { .policy = &(LocalPolicy){}, .may_preempt = true };

        for (int i = 0; i < 40; i++)
                (void) resource_add_missing(&arena, &node.info.allocatable,
                                            arena_printf(&arena, "a.io/r%i", i), quantity_from_millis(1000));

        assert_int_equal(schedule(&arena, &node, &(SchedulerPods){ buffer, ELEMENTSOF(buffer) }), 0);
        assert_int_equal(buffer[0].result, SCHEDULE_PREEMPT);
        expect_text("the other", buffer[1].reason, "OutOfa.io/r39");
}

static void test_fit_and_order(void **state) {
        static const Scene scenes[] = {
                { "an exact fit", "- start", { BOUND(POD(0, 600, "")), PENDING(POD(0, 400, "")) } },
                { "one too many", "- OutOfmemory", { BOUND(POD(0, 600, "")), PENDING(POD(0, 401, "")) } },
                { "by priority",
                  "OutOfmemory start",
                  { PENDING(POD(1, 600, "")), PENDING(POD(2, 600, "")) } },
                { "then by age",
                  "start OutOfmemory",
                  { PENDING(POD(1, 600, "")), PENDING(POD(1, 600, "")) } },
                { "an edit keeps the place",
                  "OutOfmemory start",
                  { PENDING(POD(1, 600, "")), { SCHEDULING_PENDING, POD(1, 600, ""), true } } },
                { "a giant holds up nobody",
                  "OutOfmemory start",
                  { PENDING(POD(9, 2000, "")), PENDING(POD(0, 1, "")) } },
                { "overhead counts", "OutOfmemory", { PENDING(POD(0, 950, "overhead: {memory: 51Mi}")) } },
                { "the finished hold nothing",
                  "- start",
                  { { SCHEDULING_FINISHED, POD(0, 600, "") }, PENDING(POD(0, 600, "")) } },
                { "the leaving do",
                  "- MakingRoom",
                  { { SCHEDULING_TERMINATING, POD(0, 600, "") }, PENDING(POD(0, 600, "")) } },
                { "maxPods",
                  "- - - - OutOfpods",
                  { BOUND(POD(0, 1, "")), BOUND(POD(0, 1, "")), BOUND(POD(0, 1, "")), BOUND(POD(0, 1, "")),
                    PENDING(POD(0, 1, "")) } },
                { "a port", "- NodePorts", { BOUND(PORT(0)), PENDING(PORT(0)) } },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                run_case(scene);
}

static void test_preemption(void **state) {
        static const Scene scenes[] = {
                { "the fewest",
                  "- - preempt MakingRoom",
                  { BOUND(POD(1, 250, "")), BOUND(POD(1, 250, "")), BOUND(POD(2, 500, "")),
                    PENDING(POD(3, 500, "")) } },
                { "then the lowest",
                  "- preempt MakingRoom",
                  { BOUND(POD(2, 500, "")), BOUND(POD(1, 500, "")), PENDING(POD(3, 500, "")) } },
                { "never an equal", "- OutOfmemory", { BOUND(POD(3, 600, "")), PENDING(POD(3, 600, "")) } },
                { "nobody in vain",
                  "- - OutOfmemory",
                  { BOUND(POD(9, 600, "")), BOUND(POD(1, 400, "")), PENDING(POD(3, 500, "")) } },
                { "Never",
                  "- OutOfmemory",
                  { BOUND(POD(1, 600, "")), PENDING(POD(3, 600, "preemptionPolicy: Never")) } },
                { "not twice",
                  "- - MakingRoom",
                  { { SCHEDULING_TERMINATING, POD(1, 500, "") },
                    BOUND(POD(1, 500, "")),
                    PENDING(POD(3, 500, "")) } },
                { "the room is kept",
                  "- OutOfmemory MakingRoom",
                  { { SCHEDULING_TERMINATING, POD(1, 600, "") },
                    PENDING(POD(2, 400, "")),
                    PENDING(POD(3, 900, "")) } },
                { "for a port",
                  "preempt - MakingRoom",
                  { BOUND(PORT(1)), BOUND(POD(0, 1, "")), PENDING(PORT(2)) } },
                { "not for a quota",
                  "- ExceededQuota",
                  { BOUND(POD(1, 600, "")), PENDING(POD(3, 600, "")) },
                  QUOTA("hard: {pods: 1}") },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                run_case(scene);
}

static void test_quota(void **state) {
        static const Scene scenes[] = {
                { "overhead",
                  "start ExceededQuota start",
                  { PENDING(POD(0, 50, "")), PENDING(POD(0, 50, "overhead: {memory: 1Mi}")),
                    PENDING(POD(0, 50, "")) },
                  QUOTA("hard: {requests.memory: 100Mi}") },
                { "an unstated limit",
                  "ExceededQuota",
                  { PENDING(POD(0, 1, "")) },
                  QUOTA("hard: {limits.memory: 1Gi}") },
                { "a lowered quota stops nobody",
                  "- -",
                  { BOUND(POD(0, 1, "")), BOUND(POD(0, 1, "")) },
                  QUOTA("hard: {pods: 0}") },
                { "a scope",
                  "start ExceededQuota",
                  { PENDING(POD(0, 1, "")), PENDING(POD(0, 1, "activeDeadlineSeconds: 5")) },
                  QUOTA("hard: {pods: 0}, scopes: [Terminating]") },
                { "another namespace",
                  "start",
                  { PENDING(POD(0, 1, "")) },
                  POLICY("v1", "ResourceQuota", "q, namespace: other", "spec: {hard: {pods: 0}}") },
                { "finished pods",
                  "- start",
                  { { SCHEDULING_FINISHED, POD(0, 1, "") }, PENDING(POD(0, 1, "")) },
                  QUOTA("hard: {pods: 1}") },
                { "counted as objects",
                  "- ExceededQuota",
                  { { SCHEDULING_FINISHED, POD(0, 1, "") }, PENDING(POD(0, 1, "")) },
                  QUOTA("hard: {count/pods: 1}") },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                run_case(scene);
}

#define AFFINITY(kind, terms) \
        "affinity: {nodeAffinity: {" kind "DuringSchedulingIgnoredDuringExecution: " terms "}}"
#define HDD "{matchExpressions: [{key: disk, operator: In, values: [hdd]}]}"

static void test_placement(void **state) {
        static const Scene scenes[] = {
                { "selectors",
                  "start NodeAffinity",
                  { PENDING(POD(0, 1, "nodeSelector: {disk: ssd, kubernetes.io/os: linux}")),
                    PENDING(POD(0, 1, "nodeSelector: {disk: hdd}")) },
                  NODE("") },
                { "affinity",
                  "NodeAffinity start",
                  { PENDING(POD(0, 1, AFFINITY("required", "{nodeSelectorTerms: [" HDD "]}"))),
                    PENDING(POD(0, 1, AFFINITY("preferred", "[{weight: 1, preference: " HDD "}]"))) },
                  NODE("") },
                { "a taint",
                  "- TaintToleration start",
                  { BOUND(POD(0, 1, "")), PENDING(POD(0, 1, "")),
                    PENDING(POD(0, 1, "tolerations: [{key: a, operator: Exists}]")) },
                  NODE("taints: [{key: a, effect: NoExecute}]") },
                { "a preference",
                  "start",
                  { PENDING(POD(0, 1, "")) },
                  NODE("taints: [{key: a, effect: PreferNoSchedule}]") },
                { "a cordon",
                  "Cordoned start start",
                  { PENDING(POD(0, 1, "")),
                    { SCHEDULING_PENDING, POD(0, 1, ""), true },
                    PENDING(POD(0, 1, "tolerations: [{operator: Exists}]")) },
                  NULL,
                  CORDON_CORDONED },
                { "a drain",
                  "Cordoned",
                  { { SCHEDULING_PENDING, POD(0, 1, ""), true } },
                  NULL,
                  CORDON_DRAINED },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                run_case(scene);
}

#define ITEMS 9
#define DIMENSIONS 3

static bool is_enough(const ResourceAmounts *amounts, unsigned set, const ResourceAmounts *need) {
        for (size_t d = 0; d < DIMENSIONS; d++) {
                __int128 sum = 0;

                for (size_t i = 0; i < ITEMS; i++)
                        sum += set >> i & 1 ? amounts[i].of[d] : 0;
                if (sum < need->of[d])
                        return false;
        }
        return true;
}

static void test_victims_against_trying_every_set(void **state) {
        unsigned short seed[3] = { 1, 2, 3 };

        for (int cycle = 0; cycle < 2000; cycle++) {
                ResourceAmounts amounts[ITEMS] = {}, need = {};
                VictimCandidate items[ITEMS];
                int fewest = ITEMS + 1, r;
                unsigned chosen = 0;

                for (size_t d = 0; d < DIMENSIONS; d++) {
                        need.of[d] = nrand48(seed) % 50 - 10;
                        for (size_t i = 0; i < ITEMS; i++)
                                amounts[i].of[d] = nrand48(seed) % 10;
                }
                for (size_t i = 0; i < ITEMS; i++)
                        items[i] = (VictimCandidate){ &amounts[i], i };
                for (unsigned set = 0; set < 1U << ITEMS; set++)
                        if (is_enough(amounts, set, &need))
                                fewest = MIN(fewest, __builtin_popcount(set));

                r = victims_select(&(VictimCandidates){ items, ITEMS }, &need, DIMENSIONS);
                expect_int(AT("round %i", cycle), r, fewest > ITEMS ? -ENOSPC : 0);
                if (r < 0)
                        continue;
                for (size_t i = 0; i < ITEMS; i++)
                        chosen |= (unsigned) items[i].chosen << items[i].id;
                assert_true(is_enough(amounts, chosen, &need));
                expect_int(AT("round %i", cycle), __builtin_popcount(chosen), fewest);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_fit_and_order),
                cmocka_unit_test(test_every_resource_counts),
                cmocka_unit_test(test_preemption),
                cmocka_unit_test(test_quota),
                cmocka_unit_test(test_placement),
                cmocka_unit_test(test_victims_against_trying_every_set),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
