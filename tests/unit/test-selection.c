/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which pods are evicted when a threshold is met. Amounts are in units of a mebibyte, whatever the
 * signal. */
#include "eviction/decision.h"
#include "helpers.h"

#define CRITICAL 2000000000

/* A pod's id is a letter. Its rate is a second's, and its rise is since the shortage began. */
#define STILL(id_, priority_, usage_) \
        .id = (id_), .priority = (priority_), .usage = (int64_t) ((usage_) *MIB)
#define GROWS(rate, rise_)                                                                       \
        .growth_rate = (int64_t) ((rate) *MIB), .growth_bytes = (int64_t) MAX((rate) *MIB, MIB), \
        .rise = (rise_) *MIB
#define REQUEST(amount) .request = (amount) *MIB

typedef struct Case {
        const char *label;
        double deficit; /* against a threshold of 100 */
        Candidate pods[4];
        const char *outcome; /* in ranking order: victims in capitals */
        bool insufficient;
        double host_rate;
        int64_t minimum_reclaim;
} Case;

static void expect_case(const Case *c, Signal signal, Scope scope) {
        Case copy = *c;
        Decision decision = {
                .observation = { .signal = signal,
                                 .capacity = 16 * GIB,
                                 .by_scope = { { 16 * GIB }, { 16 * GIB } },
                                 .host_growth_rate = (int64_t) (c->host_rate * MIB) },
                .rules.thresholds = { .hard = 100 * MIB, .minimum_reclaim = c->minimum_reclaim * MIB },
                .pods = copy.pods,
                .n_pods = strlen(c->outcome),
        };
        char outcome[ELEMENTSOF(c->pods) + 1] = "";

        decision.observation.by_scope[scope].available = (int64_t) ((100 - c->deficit) * MIB);
        decide(&decision);
        for (size_t i = 0; i < decision.n_pods; i++)
                outcome[i] = (char) (copy.pods[i].victim ? copy.pods[i].id - 'a' + 'A' : copy.pods[i].id);
        expect_text(AT("%s: %s", signal_names[signal], c->label), outcome, c->outcome);
        expect_int(c->label, decision.insufficient, c->insufficient);
}

static void test_every_signal(void **state) {
        static const Case cases[] = {
                { "the host holds it", 50, { { STILL('a', 0, 1) }, { STILL('b', 1, 1) } }, "ab", true },
                { "the host leaks", 1, { { STILL('a', 0, 50) }, { STILL('b', 1, 50) } }, "ab", true, 60 },
                { "a large pod outlasts the leak",
                  1,
                  { { STILL('a', 0, 1) }, { STILL('b', 1, 900) } },
                  "aB",
                  false,
                  60 },
                { "a small pod is not needed", 50, { { STILL('a', 0, 5) }, { STILL('b', 1, 60) } }, "aB" },
                { "the first is enough", 50, { { STILL('a', 0, 55) }, { STILL('b', 1, 900) } }, "Ab" },
                { "a small pod buys no time",
                  1,
                  { { STILL('a', 0, 20) }, { STILL('b', 1, 300), GROWS(20, 1) } },
                  "aB" },
                { "a large one does",
                  1,
                  { { STILL('a', 0, 500) }, { STILL('b', 1, 300), GROWS(20, 1) } },
                  "Ab" },
                { "an exempt pod leaks",
                  1,
                  { { STILL('a', 0, 20) }, { STILL('x', CRITICAL, 300), GROWS(20, 1) } },
                  "ax",
                  true },
                { "a pod runs away in the host's shortage",
                  80,
                  { { STILL('a', 0, 1) }, { STILL('b', 1, 30), GROWS(20, 30) } },
                  "aB",
                  true },
                { "a pod grows a little in it", 60, { { STILL('a', 0, 30), GROWS(1, 12) } }, "a", true },
                { "or much, but over days", 80, { { STILL('a', 0, 30), GROWS(0.001, 30) } }, "a", true },
                { "a pod has stopped growing in it",
                  80,
                  { { STILL('a', 0, 30), .rise = 30 * MIB } },
                  "a",
                  true },
                { "the minimum reclaim is out of reach",
                  20,
                  { { STILL('a', 0, 50) } },
                  "A",
                  .minimum_reclaim = 500 },
                { "and the threshold is not met",
                  -20,
                  { { STILL('a', 0, 50) } },
                  "a",
                  .minimum_reclaim = 500 },
        };

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                FOREACH_ITEM(c, CASES(cases))
                        expect_case(c, signal, SCOPE_NODE);
}

static void test_memory(void **state) {
        static const Case cases[] = {
                { "a hair's breadth is not worth a pod",
                  0.1,
                  { { STILL('a', 0, 1) }, { STILL('b', 1, 1) } },
                  "ab",
                  true },
                { "nor is a slow leak's",
                  0.1,
                  { { STILL('a', 0, 0.35) }, { STILL('b', 1, 300), GROWS(0, 0) } },
                  "aB" },
                { "a small leaker goes, and not its large neighbour",
                  1,
                  { { STILL('a', 0, 3), GROWS(0.1, 1) }, { STILL('b', 0, 900) } },
                  "Ab" },
                { "a probe's process is no leak", 1, { { STILL('a', 0, 1.5), GROWS(0.3, 0) } }, "a", true },
                { "the host took what was left",
                  95,
                  { { STILL('a', 0, 20), REQUEST(500), GROWS(1, 12) } },
                  "a",
                  true },
                { "two are needed, and the one between is not",
                  90,
                  { { STILL('a', 0, 50) }, { STILL('b', 1, 5) }, { STILL('c', 2, 45) } },
                  "AbC" },
                { "a pod may fill its request at any speed",
                  1,
                  { { STILL('a', 0, 300) }, { STILL('b', 0, 800), REQUEST(1000), GROWS(2000, 1) } },
                  "Ab" },
                { "and cannot pass its limit",
                  1,
                  { { STILL('a', 0, 300) }, { STILL('b', 1, 800), .limit = GIB, GROWS(2000, 1) } },
                  "Ab" },
                { "within its request, it may take a part of what is left",
                  50,
                  { { STILL('a', 0, 20), REQUEST(500), GROWS(20, 20) } },
                  "a",
                  true },
                { "but not all", 80, { { STILL('a', 0, 25), REQUEST(500), GROWS(20, 25) } }, "A", true },
                { "the fastest goes alone at first",
                  1,
                  { { STILL('a', 0, 50), GROWS(200, 1) }, { STILL('b', 1, 900), GROWS(100, 1) } },
                  "Ab" },
                { "files in the host's tmpfs would stay",
                  50,
                  { { STILL('a', 0, 500), .retained = 499 * MIB } },
                  "a",
                  true },
        };

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                FOREACH_ITEM(c, CASES(cases))
                        expect_case(c, SIGNAL_MEMORY, scope);
}

static void test_the_hosts_growth_does_not_fill_the_pod_tree(void **state) {
        expect_case(&(Case){ "tree", 1, { { STILL('a', 0, 50) } }, "A", false, 60 }, SIGNAL_MEMORY,
                    SCOPE_POD_TREE);
}

static void test_a_slow_leak_of_the_host_is_not_a_small_pods(void **state) {
        expect_case(&(Case){ "node", 1, { { STILL('a', 0, 4), GROWS(0.3, 0) } }, "a", true, 1 },
                    SIGNAL_MEMORY, SCOPE_NODE);
}

static void test_a_soft_threshold(void **state) {
        Candidate pods[] = { { STILL('a', 0, 1) }, { STILL('b', 1, 100) } };
        Decision decision = {
                .observation = { .now = USEC_PER_MINUTE,
                                 .by_scope = { { GIB }, { 250 * MIB, .before.soft_since = 1 } } },
                .rules.thresholds = { 100 * MIB, 300 * MIB, 0, USEC_PER_SEC },
                .pods = pods,
                .n_pods = 2,
        };

        decide(&decision);
        assert_true(decision.shortage.kind == SHORTAGE_SOFT && pods[0].spared && pods[1].victim);

        decision.observation.by_scope[SCOPE_NODE].available = 150 * MIB;
        decide(&decision);
        assert_true(decision.insufficient && decision.n_victims == 0);
}

static void test_a_limit_that_is_yet_to_be_lowered(void **state) {
        Candidate pods[] = { { STILL('a', 0, 110) }, { STILL('b', 1, 300) } };
        Decision decision = {
                .observation.by_scope = { { .above_limit = 160 * MIB, .limit_lag = 350 * MIB }, { GIB } },
                .rules.thresholds.hard = 100 * MIB,
                .pods = pods,
                .n_pods = 2,
        };

        decide(&decision);
        assert_int_equal(decision.shortage.deficit, 260 * MIB);
        assert_true(pods[0].spared && pods[1].victim && !decision.shortage.critical);

        decision.observation.by_scope[SCOPE_POD_TREE].limit_lag = 200 * MIB;
        decide(&decision);
        assert_true(decision.shortage.critical);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_every_signal),
                cmocka_unit_test(test_memory),
                cmocka_unit_test(test_the_hosts_growth_does_not_fill_the_pod_tree),
                cmocka_unit_test(test_a_slow_leak_of_the_host_is_not_a_small_pods),
                cmocka_unit_test(test_a_soft_threshold),
                cmocka_unit_test(test_a_limit_that_is_yet_to_be_lowered),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
