/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who starts, waits and is preempted on a node without a cluster. */
#include "helpers.h"
#include "standalone/cover.h"
#include "standalone/schedule.h"

#define POD(priority, memory, more) \
        ONE_CONTAINER(REQUESTS("memory: " #memory "Mi")) "priority: " #priority ", " more
#define PORT(priority) \
        CONTAINERS("{name: a, image: i, ports: [{containerPort: 80, hostPort: 80}]}") "priority: " #priority
#define NODE(spec) POLICY("v1", "Node", "n1, labels: {disk: ssd}", "spec: {" spec "}")
#define SEATED(spec) \
        { SCHEDULING_BOUND, spec }
#define WAITING(spec) \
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

static void play(const Scene *scene) {
        static const Machine machine = { .cpu_millis = 2000, .memory_bytes = 1000 * MIB };
        static const char *const words[] = {
                [SCHEDULE_NONE] = "-", [SCHEDULE_START] = "start", [SCHEDULE_PREEMPT] = "preempt"
        };
        _cleanup_(config_freep) Config *config =
                config_from_settings("maxPods: 4\nevictionHard: {memory.available: 0%}");
        _cleanup_(local_policy_done) LocalPolicy policy = policy_from_text(strempty(scene->policy));
        _cleanup_(pod_spec_list_done) PodSpecList specs = {};
        _cleanup_(arena_done) Arena arena = {};
        SchedulerNode site = { node_info_standalone(&arena, "n1", config, &machine, &policy), &policy,
                               scene->cordon, true };
        SchedulerPod room[ELEMENTSOF(scene->pods)];
        SchedulerPods entries = { room };
        const char *outcome = NULL;

        for (size_t i = 0; i < ELEMENTSOF(scene->pods) && scene->pods[i].spec; i++) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(scene->pods[i].spec);

                assert_int_equal(pod_spec_list_add(&specs, spec), 0);
                room[entries.count++] = (SchedulerPod){ spec, scene->pods[i].state,
                                                        scene->pods[i].is_replacement, .since = (usec_t) i };
        }

        assert_int_equal(schedule(&arena, &site, &entries), 0);
        FOREACH_ITEM(entry, entries)
                outcome = arena_printf(&arena, "%s%s%s", strempty(outcome), outcome ? " " : "",
                                       words[entry->result] ?: entry->reason);
        expect_text(scene->label, outcome, scene->outcome);
}

static void test_every_resource_counts(void **state) {
        _cleanup_(pod_spec_unrefp)
                PodSpec *low = pod_from_spec(ONE_CONTAINER(LIMITS("a.io/r39: 1")) "priority: 0"),
                        *high = pod_from_spec(ONE_CONTAINER(LIMITS("a.io/r39: 1")) "priority: 1");
        SchedulerPod room[] = { { low, SCHEDULING_BOUND },
                                { low, SCHEDULING_PENDING },
                                { high, SCHEDULING_PENDING } };
        _cleanup_(arena_done) Arena arena = {};
        SchedulerNode site = { .policy = &(LocalPolicy){}, .may_preempt = true };

        for (int i = 0; i < 40; i++)
                (void) resource_add_missing(&arena, &site.node.allocatable,
                                            arena_printf(&arena, "a.io/r%i", i), quantity_from_millis(1000));

        assert_int_equal(schedule(&arena, &site, &(SchedulerPods){ room, ELEMENTSOF(room) }), 0);
        assert_int_equal(room[0].result, SCHEDULE_PREEMPT);
        expect_text("the other", room[1].reason, "OutOfa.io/r39");
}

static void test_room_and_order(void **state) {
        static const Scene scenes[] = {
                { "an exact fit", "- start", { SEATED(POD(0, 600, "")), WAITING(POD(0, 400, "")) } },
                { "one too many", "- OutOfmemory", { SEATED(POD(0, 600, "")), WAITING(POD(0, 401, "")) } },
                { "by priority",
                  "OutOfmemory start",
                  { WAITING(POD(1, 600, "")), WAITING(POD(2, 600, "")) } },
                { "then by age",
                  "start OutOfmemory",
                  { WAITING(POD(1, 600, "")), WAITING(POD(1, 600, "")) } },
                { "an edit keeps the place",
                  "OutOfmemory start",
                  { WAITING(POD(1, 600, "")), { SCHEDULING_PENDING, POD(1, 600, ""), true } } },
                { "a giant holds up nobody",
                  "OutOfmemory start",
                  { WAITING(POD(9, 2000, "")), WAITING(POD(0, 1, "")) } },
                { "overhead counts", "OutOfmemory", { WAITING(POD(0, 950, "overhead: {memory: 51Mi}")) } },
                { "the finished hold nothing",
                  "- start",
                  { { SCHEDULING_FINISHED, POD(0, 600, "") }, WAITING(POD(0, 600, "")) } },
                { "the leaving do",
                  "- MakingRoom",
                  { { SCHEDULING_TERMINATING, POD(0, 600, "") }, WAITING(POD(0, 600, "")) } },
                { "maxPods",
                  "- - - - OutOfpods",
                  { SEATED(POD(0, 1, "")), SEATED(POD(0, 1, "")), SEATED(POD(0, 1, "")),
                    SEATED(POD(0, 1, "")), WAITING(POD(0, 1, "")) } },
                { "a port", "- NodePorts", { SEATED(PORT(0)), WAITING(PORT(0)) } },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                play(scene);
}

static void test_preemption(void **state) {
        static const Scene scenes[] = {
                { "the fewest",
                  "- - preempt MakingRoom",
                  { SEATED(POD(1, 250, "")), SEATED(POD(1, 250, "")), SEATED(POD(2, 500, "")),
                    WAITING(POD(3, 500, "")) } },
                { "then the lowest",
                  "- preempt MakingRoom",
                  { SEATED(POD(2, 500, "")), SEATED(POD(1, 500, "")), WAITING(POD(3, 500, "")) } },
                { "never an equal", "- OutOfmemory", { SEATED(POD(3, 600, "")), WAITING(POD(3, 600, "")) } },
                { "nobody in vain",
                  "- - OutOfmemory",
                  { SEATED(POD(9, 600, "")), SEATED(POD(1, 400, "")), WAITING(POD(3, 500, "")) } },
                { "Never",
                  "- OutOfmemory",
                  { SEATED(POD(1, 600, "")), WAITING(POD(3, 600, "preemptionPolicy: Never")) } },
                { "not twice",
                  "- - MakingRoom",
                  { { SCHEDULING_TERMINATING, POD(1, 500, "") },
                    SEATED(POD(1, 500, "")),
                    WAITING(POD(3, 500, "")) } },
                { "the room is kept",
                  "- OutOfmemory MakingRoom",
                  { { SCHEDULING_TERMINATING, POD(1, 600, "") },
                    WAITING(POD(2, 400, "")),
                    WAITING(POD(3, 900, "")) } },
                { "for a port",
                  "preempt - MakingRoom",
                  { SEATED(PORT(1)), SEATED(POD(0, 1, "")), WAITING(PORT(2)) } },
                { "not for a quota",
                  "- ExceededQuota",
                  { SEATED(POD(1, 600, "")), WAITING(POD(3, 600, "")) },
                  QUOTA("hard: {pods: 1}") },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                play(scene);
}

static void test_quota(void **state) {
        static const Scene scenes[] = {
                { "overhead",
                  "start ExceededQuota start",
                  { WAITING(POD(0, 50, "")), WAITING(POD(0, 50, "overhead: {memory: 1Mi}")),
                    WAITING(POD(0, 50, "")) },
                  QUOTA("hard: {requests.memory: 100Mi}") },
                { "an unstated limit",
                  "ExceededQuota",
                  { WAITING(POD(0, 1, "")) },
                  QUOTA("hard: {limits.memory: 1Gi}") },
                { "a lowered quota stops nobody",
                  "- -",
                  { SEATED(POD(0, 1, "")), SEATED(POD(0, 1, "")) },
                  QUOTA("hard: {pods: 0}") },
                { "a scope",
                  "start ExceededQuota",
                  { WAITING(POD(0, 1, "")), WAITING(POD(0, 1, "activeDeadlineSeconds: 5")) },
                  QUOTA("hard: {pods: 0}, scopes: [Terminating]") },
                { "another namespace",
                  "start",
                  { WAITING(POD(0, 1, "")) },
                  POLICY("v1", "ResourceQuota", "q, namespace: other", "spec: {hard: {pods: 0}}") },
                { "finished pods",
                  "- start",
                  { { SCHEDULING_FINISHED, POD(0, 1, "") }, WAITING(POD(0, 1, "")) },
                  QUOTA("hard: {pods: 1}") },
                { "counted as objects",
                  "- ExceededQuota",
                  { { SCHEDULING_FINISHED, POD(0, 1, "") }, WAITING(POD(0, 1, "")) },
                  QUOTA("hard: {count/pods: 1}") },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                play(scene);
}

#define AFFINITY(kind, terms) \
        "affinity: {nodeAffinity: {" kind "DuringSchedulingIgnoredDuringExecution: " terms "}}"
#define HDD "{matchExpressions: [{key: disk, operator: In, values: [hdd]}]}"

static void test_placement(void **state) {
        static const Scene scenes[] = {
                { "selectors",
                  "start NodeAffinity",
                  { WAITING(POD(0, 1, "nodeSelector: {disk: ssd, kubernetes.io/os: linux}")),
                    WAITING(POD(0, 1, "nodeSelector: {disk: hdd}")) },
                  NODE("") },
                { "affinity",
                  "NodeAffinity start",
                  { WAITING(POD(0, 1, AFFINITY("required", "{nodeSelectorTerms: [" HDD "]}"))),
                    WAITING(POD(0, 1, AFFINITY("preferred", "[{weight: 1, preference: " HDD "}]"))) },
                  NODE("") },
                { "a taint",
                  "- TaintToleration start",
                  { SEATED(POD(0, 1, "")), WAITING(POD(0, 1, "")),
                    WAITING(POD(0, 1, "tolerations: [{key: a, operator: Exists}]")) },
                  NODE("taints: [{key: a, effect: NoExecute}]") },
                { "a preference",
                  "start",
                  { WAITING(POD(0, 1, "")) },
                  NODE("taints: [{key: a, effect: PreferNoSchedule}]") },
                { "a cordon",
                  "Cordoned start start",
                  { WAITING(POD(0, 1, "")),
                    { SCHEDULING_PENDING, POD(0, 1, ""), true },
                    WAITING(POD(0, 1, "tolerations: [{operator: Exists}]")) },
                  NULL,
                  CORDON_CLOSED },
                { "a drain",
                  "Cordoned",
                  { { SCHEDULING_PENDING, POD(0, 1, ""), true } },
                  NULL,
                  CORDON_DRAINED },
        };

        FOREACH_ITEM(scene, CASES(scenes))
                play(scene);
}

#define ITEMS 9
#define DIMENSIONS 3

static bool covers(const Amounts *amounts, unsigned set, const Amounts *need) {
        for (size_t d = 0; d < DIMENSIONS; d++) {
                __int128 sum = 0;

                for (size_t i = 0; i < ITEMS; i++)
                        sum += set >> i & 1 ? amounts[i].of[d] : 0;
                if (sum < need->of[d])
                        return false;
        }
        return true;
}

static void test_cover_against_trying_every_set(void **state) {
        unsigned short seed[3] = { 1, 2, 3 };

        for (int round = 0; round < 2000; round++) {
                Amounts amounts[ITEMS] = {}, need = {};
                CoverItem items[ITEMS];
                int fewest = ITEMS + 1, r;
                unsigned chosen = 0;

                for (size_t d = 0; d < DIMENSIONS; d++) {
                        need.of[d] = nrand48(seed) % 50 - 10;
                        for (size_t i = 0; i < ITEMS; i++)
                                amounts[i].of[d] = nrand48(seed) % 10;
                }
                for (size_t i = 0; i < ITEMS; i++)
                        items[i] = (CoverItem){ &amounts[i], i };
                for (unsigned set = 0; set < 1U << ITEMS; set++)
                        if (covers(amounts, set, &need))
                                fewest = MIN(fewest, __builtin_popcount(set));

                r = cover_choose(&(CoverItems){ items, ITEMS }, &need, DIMENSIONS);
                expect_int(AT("round %i", round), r, fewest > ITEMS ? -ENOSPC : 0);
                if (r < 0)
                        continue;
                for (size_t i = 0; i < ITEMS; i++)
                        chosen |= (unsigned) items[i].chosen << items[i].id;
                assert_true(covers(amounts, chosen, &need));
                expect_int(AT("round %i", round), __builtin_popcount(chosen), fewest);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_room_and_order), cmocka_unit_test(test_every_resource_counts),
                cmocka_unit_test(test_preemption),     cmocka_unit_test(test_quota),
                cmocka_unit_test(test_placement),      cmocka_unit_test(test_cover_against_trying_every_set),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
