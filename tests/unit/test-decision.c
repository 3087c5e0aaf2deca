/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision.h"
#include "helpers.h"

#define CRITICAL 2000000000

/* Sizes in mebibytes. A pod's id is a letter, and its page cache is all active. */
#define MEMORY(id_, priority_, request_, anonymous, cache, growth)                                   \
        .id = (id_), .priority = (priority_), .request = (request_) *MIB, .usage = (anonymous) *MIB, \
        .growth_bytes = (growth) *MIB, .charged_bytes = ((anonymous) + (cache)) * MIB,               \
        .working_set_bytes = ((anonymous) + (cache)) * MIB, .kubelet_request_bytes = (request_) *MIB
#define POD(...) \
        { MEMORY(__VA_ARGS__) }
#define IDLE(id) POD(id, 0, 0, 1, 0, 0)
#define CYCLING(size) .thrashing = { 8 * USEC_PER_SEC, 4 * USEC_PER_SEC, 0, 2 * GIB, (size) *MIB }
/* It lives on 500Mi of cache and has 300Mi, so it lacks 200Mi. */
#define SUFFERER(id, priority) \
        { MEMORY(id, priority, 600, 0, 300, 0), CYCLING(500) }

typedef struct Scenario {
        const char *label;
        int64_t available; /* in the pod tree, against a threshold of 100 */
        Candidate pods[8];
        const char *order;  /* victims in capitals */
        const char *reason; /* of the first victim */
        int64_t fastest_growing, expected;
        RankingKind ranking;
        SqueezeMode squeeze;
} Scenario;

static Decision memory_decision(int64_t available, Candidate *pods, size_t n_pods) {
        return (Decision){
                .observation = { .now = USEC_PER_MINUTE, .by_scope = { { available * MIB }, { 8 * GIB } } },
                .rules.thresholds.hard = 100 * MIB,
                .pods = pods,
                .n_pods = n_pods,
        };
}

static void expect_order(const char *label, const Decision *decision, const char *order,
                         const char *reason) {
        const char *first_reason = NULL;
        char found[16] = "";
        size_t victims = 0;

        for (size_t i = 0; i < decision->n_pods; i++) {
                const Candidate *pod = &decision->pods[i];

                found[i] = (char) (pod->victim ? pod->id - 'a' + 'A' : pod->id);
                if (pod->victim && victims++ == 0)
                        first_reason = decision_reason(decision, pod);
        }
        expect_text(label, found, order);
        expect_int(label, decision->n_victims, victims);
        expect_text(label, first_reason, reason);
}

static void expect_scenario(const Scenario *c, ShortageKind kind) {
        Scenario copy = *c;
        Decision decision = memory_decision(c->available, copy.pods, strlen(c->order));

        decision.observation.expected_bytes = c->expected * MIB;
        decision.rules.ranking = c->ranking;
        decision.rules.squeeze = c->squeeze;

        /* Nothing of one decision may carry over to the next. */
        for (int round = 0; round < 2; round++) {
                decide(&decision);
                expect_int(c->label, decision.shortage.kind, kind);
                expect_order(c->label, &decision, c->order, c->reason);
                expect_int(c->label,
                           decision_fastest_growing(&decision) ? decision_fastest_growing(&decision)->id : 0,
                           c->fastest_growing);
        }
}

#define ABOVE "it is above its request"
#define PRIORITY "its priority is lower"
#define GROWING "it is growing faster"
#define EXCESS "it uses more, measured against its request"
#define ALONE "it alone is above its request and holds enough"

static void test_exhaustion(void **state) {
        static const Scenario cases[] = {
                { "leak",
                  99,
                  { POD('s', 0, 200, 1400, 0, 0), POD('l', 0, 50, 200, 0, 5) },
                  "Ls",
                  GROWING,
                  'l' },
                { "leak, as the kubelet ranks",
                  99,
                  { POD('s', 0, 200, 1400, 0, 0), POD('l', 0, 50, 200, 0, 5) },
                  "Sl",
                  EXCESS,
                  'l',
                  .ranking = RANKING_KUBELET },
                { "spike",
                  60,
                  { POD('d', 1000, 200, 1100, 0, 0), POD('b', 0, 100, 500, 0, 30) },
                  "Bd",
                  PRIORITY,
                  'b' },
                { "one hog among five idle",
                  40,
                  { IDLE('a'), IDLE('b'), POD('h', 0, 100, 1500, 0, 30), IDLE('c'), IDLE('d'), IDLE('e') },
                  "Hedcba",
                  GROWING,
                  'h' },
                { "two hogs, and one is enough",
                  40,
                  { IDLE('a'), POD('g', 0, 0, 800, 0, 20), POD('h', 0, 0, 700, 0, 30) },
                  "Hga",
                  GROWING,
                  'h' },
                { "two hogs, and both are needed",
                  10,
                  { IDLE('a'), POD('g', 0, 0, 50, 0, 20), POD('h', 0, 0, 50, 0, 30) },
                  "HGa",
                  GROWING,
                  'h' },
                { "within its request outlives any above",
                  99,
                  { POD('w', -9, 1500, 1500, 0, 50), POD('a', CRITICAL - 1, 10, 11, 0, 0) },
                  "Aw",
                  ABOVE,
                  'w' },
                { "all within their requests",
                  99,
                  { POD('a', 1, 900, 800, 0, 9), POD('b', 0, 900, 50, 0, 0) },
                  "Ba",
                  PRIORITY,
                  'a' },
                { "priority outranks guilt",
                  99,
                  { POD('g', 1, 0, 900, 0, 50), POD('a', 0, 0, 50, 0, 0) },
                  "Ag",
                  PRIORITY,
                  'g' },
                { "page cache is no offence",
                  99,
                  { POD('c', 0, 100, 10, 900, 0), POD('a', 0, 100, 110, 0, 0) },
                  "Ac",
                  ABOVE },
                { "but it is to the kubelet",
                  99,
                  { POD('c', 0, 100, 10, 900, 0), POD('a', 0, 100, 110, 0, 0) },
                  "Ca",
                  EXCESS,
                  .ranking = RANKING_KUBELET },
                { "an exempt culprit",
                  99,
                  { POD('x', CRITICAL, 0, 1500, 0, 50), POD('a', 0, 0, 50, 0, 0) },
                  "Ax",
                  "it is the last that is not system-critical",
                  'x' },
                { "only the exempt are left", 0, { POD('x', CRITICAL, 0, 1500, 0, 50) }, "x", NULL, 'x' },
                { "an earlier victim frees enough", 40, { POD('a', 0, 0, 500, 0, 0) }, "a", .expected = 60 },
                { "or not quite",
                  40,
                  { POD('a', 0, 0, 500, 0, 0) },
                  "A",
                  "no other pod was left",
                  .expected = 59 },
                { "it outranks a squeeze", 99, { SUFFERER('s', 0), POD('a', 0, 0, 50, 0, 0) }, "As", ABOVE },
                { "no pods", 0, .order = "" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_scenario(c, SHORTAGE_EXHAUSTION);
}

static void test_squeeze(void **state) {
        static const Scenario cases[] = {
                { "thrash", 400, { SUFFERER('s', 1000), POD('b', 0, 0, 1300, 0, 0) }, "Bs", ALONE },
                { "never the sufferer",
                  400,
                  { SUFFERER('s', -9), POD('b', 1000, 0, 1300, 0, 0) },
                  "Bs",
                  ALONE },
                { "not even alone", 400, { SUFFERER('s', 0) }, "s" },
                { "nor when the kubelet ranks it first",
                  400,
                  { { .id = 's',
                      .request = 600 * MIB,
                      .charged_bytes = 300 * MIB,
                      .working_set_bytes = 300 * MIB,
                      CYCLING(500) },
                    POD('b', 1, 0, 1300, 0, 0) },
                  "sB",
                  ALONE,
                  .ranking = RANKING_KUBELET },
                { "nobody is above its request",
                  400,
                  { SUFFERER('s', 1000), POD('w', 0, 1300, 1300, 0, 0) },
                  "ws" },
                { "too small to help",
                  400,
                  { SUFFERER('s', 9), POD('a', 0, 0, 199, 0, 0), POD('b', 1, 0, 200, 0, 0) },
                  "aBs",
                  ALONE },
                { "none is large enough",
                  400,
                  { SUFFERER('s', 9), POD('a', 0, 0, 199, 0, 0), POD('b', 1, 0, 199, 0, 0) },
                  "abs" },
                { "a small need costs no small pod while a large one can be met",
                  400,
                  { SUFFERER('s', 9),
                    { MEMORY('t', 8, 60, 0, 48, 0), CYCLING(50) },
                    POD('a', 0, 0, 9, 0, 0),
                    POD('b', 1, 0, 900, 0, 0) },
                  "aBts",
                  ALONE },
                { "page cache counts",
                  400,
                  { SUFFERER('s', 9), POD('c', 0, 100, 10, 900, 0), POD('a', 0, 100, 400, 0, 0) },
                  "Cas",
                  EXCESS },
                { "one at a time",
                  400,
                  { SUFFERER('s', 9), POD('a', 0, 0, 300, 0, 0), POD('b', 1, 0, 900, 0, 0) },
                  "Abs",
                  PRIORITY },
                { "the holder is exempt",
                  400,
                  { SUFFERER('s', 9), POD('x', CRITICAL, 0, 1300, 0, 0) },
                  "sx" },
                { "an earlier victim frees enough",
                  400,
                  { SUFFERER('s', 9), POD('b', 0, 0, 1300, 0, 0) },
                  "bs",
                  .expected = 200 },
                { "report",
                  400,
                  { SUFFERER('s', 9), POD('b', 0, 0, 1300, 0, 0) },
                  "bs",
                  .squeeze = SQUEEZE_REPORT },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_scenario(c, SHORTAGE_SQUEEZE);
}

static void test_no_shortage(void **state) {
        static const Scenario cases[] = {
                { "at the threshold", 100, { POD('h', 0, 0, 1500, 0, 50) }, "h", NULL, 'h' },
                { "squeeze: off",
                  400,
                  { SUFFERER('s', 9), POD('b', 0, 0, 1300, 0, 0) },
                  "bs",
                  .squeeze = SQUEEZE_OFF },
                { "thrashing above its request",
                  400,
                  { { MEMORY('t', 9, 100, 0, 300, 0), CYCLING(500) }, POD('b', 0, 0, 1300, 0, 0) },
                  "bt" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_scenario(c, SHORTAGE_NONE);
}

static void test_system_services_thrash_and_grow(void **state) {
        Candidate pods[] = { POD('a', 0, 0, 10, 0, 0), POD('b', 1, 0, 900, 0, 3) };
        Decision decision = memory_decision(400, pods, 2);

        decision.observation.system = (Candidate){ MEMORY(0, 0, 0, 100, 10, 20), CYCLING(60) };
        decision.observation.machine_is_full = true;
        decide(&decision);
        expect_order("system", &decision, "aB", ALONE);
        assert_true(decision.observation.system.squeezed && decision.shortage.scope == SCOPE_NODE);
        assert_int_equal(decision.shortage.deficit, 50 * MIB);
        assert_ptr_equal(decision_fastest_growing(&decision), &decision.observation.system);

        /* They are outside the pod tree, so they cannot be what fills it. */
        decision.observation.by_scope[SCOPE_POD_TREE].available = 0;
        decide(&decision);
        assert_int_equal(decision_fastest_growing(&decision)->id, 'b');
}

static void test_the_worse_scope_counts(void **state) {
        static const struct {
                const char *label;
                int64_t tree, node, deficit;
                Scope scope;
                bool critical;
        } cases[] = {
                { "the tree alone", 90, 500, 10, SCOPE_POD_TREE },
                { "the node alone", 500, 80, 20, SCOPE_NODE },
                { "both", 40, 80, 60, SCOPE_POD_TREE, true },
                { "hard before a larger soft", 150, 99, 1, SCOPE_NODE },
        };
        const EvictionRules rules = { .thresholds = { 100, 300, 0, USEC_PER_SEC } };
        const ThresholdsMet soft = { .soft_since = 1 };

        FOREACH_ITEM(c, CASES(cases)) {
                const SignalObservation observation = {
                        .now = USEC_PER_MINUTE, .by_scope = { { c->tree, 0, soft }, { c->node, 0, soft } }
                };
                Shortage shortage = observation_shortage(&observation, &rules);

                expect_int(c->label, shortage.scope, c->scope);
                expect_int(c->label, shortage.deficit, c->deficit);
                expect_int(c->label, shortage.critical, c->critical);
        }
}

/* Each pod is an id, a priority, a request and a usage. The deficit is 1. */
static void test_other_signals_rank_as_the_kubelet_does(void **state) {
        static const struct {
                Signal signal;
                Candidate pods[4];
                const char *order, *reason;
        } cases[] = {
                { SIGNAL_NODEFS,
                  { { 'a', 0, 90, 90 }, { 'b', 9, 0, 50 }, { 'c', 5, 70, 80 }, { 'd', 5, 0, 20 } },
                  "Dcba",
                  EXCESS },
                { SIGNAL_IMAGEFS,
                  { { 'x', CRITICAL, 0, 900 }, { 'a', 0, 9, 1 }, { 'b', 9, 0, 1 } },
                  "Bax",
                  ABOVE },
                { SIGNAL_NODEFS_INODES,
                  { { 'a', 0, 0, 0 }, { 'b', 9, 0, 900 }, { 'c', 5, 0, 2 }, { 'd', 5, 0, 1 } },
                  "Cdba",
                  "it uses more inodes" },
                /* The quirk: a request in bytes is taken from a count of inodes, but only in the last
                 * key. */
                { SIGNAL_IMAGEFS_INODES,
                  { { 'a', 0, GIB, 900 }, { 'b', 0, 0, 1 }, { 'c', -1, GIB, 1 } },
                  "Cba",
                  PRIORITY },
                { SIGNAL_PIDS,
                  { { 'a', 0, 0, 0 }, { 'b', 1, 0, 900 }, { 'c', 1, 0, 5 } },
                  "aBc",
                  "the pods before it would not free enough" },
                { SIGNAL_PIDS, { { 'a', 0, 0, 6 }, { 'b', 0, 0, 5 } }, "Ab", "it has more processes" },
                { SIGNAL_STORAGE_LIMIT,
                  { { 'a', 0, 9, 9 }, { 'b', 1, 9, 10 }, { 'c', 2, 9, 99 }, { 'x', CRITICAL, 9, 99 } },
                  "BCax",
                  "it is above its own limit" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Candidate pods[4];
                Decision decision = { .observation.signal = c->signal,
                                      .rules.thresholds.hard = 1,
                                      .pods = pods,
                                      .n_pods = strlen(c->order) };

                memcpy(pods, c->pods, sizeof(pods));
                decide(&decision);
                expect_order(signal_names[c->signal], &decision, c->order, c->reason);
        }
}

#define OVERHEAD "overhead: {memory: 10Mi}, "

static void test_kubelet_request(void **state) {
        static const struct {
                const char *spec;
                int64_t mebibytes;
        } cases[] = {
                { CONTAINERS(CONTAINER("a", REQUESTS("memory: 30Mi"))
                                     CONTAINER("b", LIMITS("memory: 20Mi"))),
                  50 },
                { INIT_CONTAINERS(SIDECAR("s", REQUESTS("memory: 5Mi")) CONTAINER(
                          "i", REQUESTS("memory: 80Mi"))) ONE_CONTAINER(REQUESTS("memory: 30Mi")),
                  85 },
                { OVERHEAD ONE_CONTAINER(REQUESTS("memory: 30Mi")), 40 },
                { OVERHEAD ONE_CONTAINER(REQUESTS("cpu: 1")), 0 },
                { OVERHEAD POD_LEVEL(REQUESTS("memory: 70Mi")) ONE_CONTAINER(REQUESTS("memory: 30Mi")), 80 },
                { OVERHEAD POD_LEVEL(REQUESTS("cpu: 1")) ONE_CONTAINER(REQUESTS("memory: 30Mi")), 0 },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *storage = pod_from_spec(
                POD_LEVEL(REQUESTS("memory: 1Gi")) ONE_CONTAINER(REQUESTS("ephemeral-storage: 1Gi")));

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);

                expect_int(c->spec, pod_kubelet_request(spec, RESOURCE_MEMORY), c->mebibytes * MIB);
        }
        assert_int_equal(pod_kubelet_request(storage, RESOURCE_EPHEMERAL_STORAGE), 0);
}

static const Candidate *find(const Decision *decision, int64_t id) {
        for (size_t i = 0; i < decision->n_pods; i++)
                if (decision->pods[i].id == id)
                        return &decision->pods[i];
        return NULL;
}

static void test_excerpt_keeps_those_that_played_a_part(void **state) {
        Candidate pods[200] = {
                POD(0, CRITICAL, 0, 500, 0, 50), /* grows fastest, and ranks last */
                SUFFERER(1, 1000),
                POD(2, 0, 100, 1, 900, 0), /* the kubelet's first, and far down here */
        }, kept[DECISION_PODS_MAX];
        Decision decision = memory_decision(0, pods, ELEMENTSOF(pods)), excerpt;

        for (int64_t id = 3; id < 200; id++)
                pods[id] = (Candidate) POD(id, 0, 0, 40, 0, 0);
        decide(&decision);
        decision_copy_for_record(&decision, kept, &excerpt);

        assert_true(excerpt.n_pods == 64 && excerpt.n_victims == 3);
        assert_true(find(&excerpt, 1)->squeezed && find(&excerpt, 2));
        assert_int_equal(decision_fastest_growing(&excerpt)->id, 0);
        for (int64_t i = 0; i < 61; i++)
                assert_true(kept[i].id == 199 - i && kept[i].victim == (i < 3));
}

static void test_squeeze_is_critical_if_its_victim_grows_fast(void **state) {
        static const struct {
                int64_t rate, limit;
                bool critical;
                usec_t steady;
        } cases[] = { { 0, 0, false },
                      { 2, 0, false },
                      { 3, 0, true },
                      { 200, 1305, false },
                      { 200, 0, false, USEC_PER_SEC } };

        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                Candidate pods[] = { SUFFERER('s', 9),
                                     { MEMORY('b', 0, 0, 1300, 0, cases[i].rate),
                                       .growth_rate = cases[i].rate * MIB, .limit = cases[i].limit * MIB,
                                       .steady = cases[i].steady } };
                Decision decision = memory_decision(400, pods, ELEMENTSOF(pods));

                decide(&decision);
                expect_order("victim", &decision, "Bs", ALONE);
                expect_int("critical", decision.shortage.critical, cases[i].critical);
        }
}

/* The pods that matter to a squeeze may rank behind any number that are too small to help. */
static void test_excerpt_of_a_squeeze_keeps_the_choice(void **state) {
        for (SqueezeMode mode = SQUEEZE_EVICT; mode <= SQUEEZE_REPORT; mode++) {
                Candidate pods[100] = { SUFFERER(0, 9), POD(1, 1, 0, 300, 0, 0), POD(2, 2, 0, 300, 0, 0) },
                          kept[DECISION_PODS_MAX];
                Decision decision = memory_decision(400, pods, ELEMENTSOF(pods)), excerpt;

                for (int64_t id = 3; id < 100; id++)
                        pods[id] = (Candidate) IDLE(id);
                decision.rules.squeeze = mode;
                decide(&decision);
                decision_copy_for_record(&decision, kept, &excerpt);

                excerpt.rules.squeeze = SQUEEZE_EVICT;
                decide(&excerpt);
                assert_true(find(&excerpt, 1) && find(&excerpt, 1)->victim);
                assert_string_equal(decision_reason(&excerpt, find(&excerpt, 1)), PRIORITY);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_exhaustion),
                cmocka_unit_test(test_squeeze),
                cmocka_unit_test(test_squeeze_is_critical_if_its_victim_grows_fast),
                cmocka_unit_test(test_no_shortage),
                cmocka_unit_test(test_system_services_thrash_and_grow),
                cmocka_unit_test(test_the_worse_scope_counts),
                cmocka_unit_test(test_other_signals_rank_as_the_kubelet_does),
                cmocka_unit_test(test_kubelet_request),
                cmocka_unit_test(test_excerpt_keeps_those_that_played_a_part),
                cmocka_unit_test(test_excerpt_of_a_squeeze_keeps_the_choice),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
