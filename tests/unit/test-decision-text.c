/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What people read about a decision: its text, and the evicted pod's message. */
#include "eviction/decision-text.h"
#include "eviction/eviction.h"
#include "helpers.h"

#define CRITICAL 2000000000
#define SEC USEC_PER_SEC

enum {
        HOG,
        DB
};

/* Sizes in mebibytes. */
#define POD(id_, priority_, request_, usage_, growth) \
        { (id_), (priority_), (request_) *MIB, (usage_) *MIB, (growth) *MIB, (usage_) *MIB }
#define CYCLING .thrashing = { 8 * SEC, 2500 * USEC_PER_MSEC, 0, 2000 * MIB, 500 * MIB }
#define SUFFERER \
        { DB, .request = 600 * MIB, .charged_bytes = 300 * MIB, CYCLING }
#define TREE(available, ...) .by_scope = { { (available) *MIB, __VA_ARGS__ }, { GIB } }
#define NODE(...) .by_scope = { { GIB }, { __VA_ARGS__ } }
#define HARD .thresholds.hard = 100 * MIB
#define LOW "The node was low on resource: memory. "

/* Text that is NULL is not checked, apart from fastest_growing and squeezed, which must then be empty. */
typedef struct Case {
        const char *label;
        SignalObservation observation;
        EvictionRules rules;
        size_t n_pods;
        Candidate pods[2];
        const char *shortage, *fastest_growing, *squeezed, *outcome, *message;
} Case;

static const Case cases[] = {
        { "a spike",
          { TREE(40, 500 * MIB) },
          { HARD },
          1,
          { POD(HOG, 0, 50, 200, 5) },
          .shortage =
                  "Memory in the pod tree: 40Mi left, against a hard threshold of 100Mi, and falling by 500Mi a second.",
          .fastest_growing = "n/hog grew most, to 200Mi.",
          .outcome =
                  "n/hog was evicted because no other pod was left. It was using 200Mi, and requests 50Mi." },
        { "a leak",
          { TREE(90, 5 * MIB) },
          { HARD },
          2,
          { POD(HOG, 0, 50, 200, 5), POD(DB, 0, 200, 1400, 0) },
          .shortage = "Memory in the pod tree: 90Mi left, against a hard threshold of 100Mi.",
          .fastest_growing = "n/hog grew most, to 200Mi.",
          .outcome =
                  "n/hog was evicted because it is growing faster. It was using 200Mi, and requests 50Mi." },
        { "a spared grower",
          { NODE(90 * MIB) },
          { HARD },
          2,
          { POD(HOG, 7, 50, 200, 5), POD(DB, 0, 0, 30, 0) },
          .shortage = "Memory on the node: 90Mi left, against a hard threshold of 100Mi.",
          .fastest_growing =
                  "n/hog grew most, to 200Mi. It was spared: with priority 7, it did not rank first." },
        { "a grower within its request",
          { TREE(90) },
          { HARD },
          2,
          { POD(HOG, 0, 500, 200, 5), POD(DB, 0, 0, 30, 0) },
          .fastest_growing = "n/hog grew most, to 200Mi. It is within its request of 500Mi." },
        { "an exempt grower",
          { TREE(90) },
          { HARD },
          2,
          { POD(HOG, CRITICAL, 0, 200, 5), POD(DB, 0, 0, 30, 0) },
          .fastest_growing =
                  "n/hog grew most, to 200Mi. It is system-critical, and so exempt from eviction.",
          .message = LOW "Threshold quantity: 100Mi, available: 90Mi. Pod db was using 30Mi, request is 0. "
                         "It was chosen because it is the last that is not system-critical. "
                         "The pod growing most was hog, which is exempt from eviction." },
        { "the system grows",
          { NODE(90 * MIB), .system = POD(0, 0, 0, 700, 9) },
          { HARD },
          1,
          { POD(DB, 0, 0, 30, 0) },
          .fastest_growing = "The system's services grew most, to 700Mi. They cannot be evicted.",
          .message = LOW
          "Threshold quantity: 100Mi, available: 90Mi. Pod db was using 30Mi, request is 0. "
          "It was chosen because no other pod was left. The system's services were growing more than any pod." },
        { "the kubelet's measure",
          { TREE(90) },
          { HARD, .ranking = RANKING_KUBELET },
          2,
          { { HOG, 0, 64 * MIB, 20 * MIB, 0, 900 * MIB, 800 * MIB, 64 * MIB }, POD(DB, 0, 0, 0, 0) },
          .outcome =
                  "n/hog was evicted because it is above its request. It was using 800Mi, and requests 64Mi.",
          .message = LOW
          "Threshold quantity: 100Mi, available: 90Mi. Pod hog was using 800Mi, request is 64Mi. "
          "It was chosen because it is above its request." },
        { "soft",
          { .now = 9 * SEC, TREE(250, 0, { SEC }) },
          { { 100 * MIB, 300 * MIB, 0, SEC } },
          1,
          { POD(HOG, 0, 0, 200, 0) },
          .shortage = "Memory in the pod tree: 250Mi left, against a soft threshold of 300Mi.",
          .message =
                  LOW "Threshold quantity: 300Mi, available: 250Mi. Pod hog was using 200Mi, request is 0. "
                      "It was chosen because no other pod was left." },
#define DB_SUFFERS \
        "n/db held 300Mi of the 600Mi that it requests, read back 2000Mi in 8.0 s (the same 500Mi or so, again and again), and stalled for 2.5 s."
        { "a squeeze",
          { TREE(400) },
          { HARD },
          2,
          { SUFFERER, { HOG, .usage = MIB, .charged_bytes = 1300 * MIB } },
          .shortage =
                  "Memory in the pod tree: a squeeze, in which reclaim kept taking pages that were in use. About 200Mi more would end it.",
          .squeezed = DB_SUFFERS,
          .outcome =
                  "n/hog was evicted because it alone is above its request and holds enough. It was using 1300Mi, and requests 0.",
          .message = LOW
          "Pod db kept losing its working set, and had read back 2000Mi in 8s. Pod hog was using 1300Mi, request is 0. "
          "It was chosen because it alone is above its request and holds enough." },
        { "the system is squeezed",
          { TREE(400), .system = { CYCLING } },
          { HARD },
          1,
          { POD(HOG, 0, 0, 1300, 0) },
          .squeezed =
                  "The system's services read back 2000Mi in 8.0 s (the same 500Mi or so, again and again), and stalled for 2.5 s.",
          .message = LOW
          "The system's services kept losing their working set, and had read back 2000Mi in 8s. "
          "Pod hog was using 1300Mi, request is 0. It was chosen because it alone is above its request and holds enough." },
        { "report",
          { TREE(400) },
          { HARD, .squeeze = SQUEEZE_REPORT },
          2,
          { SUFFERER, POD(HOG, 0, 0, 1300, 0) },
          .squeezed = DB_SUFFERS,
          .outcome = "Nobody was evicted, because keelet.squeeze is set to report." },
        { "nobody to blame",
          { TREE(400) },
          { HARD },
          1,
          { SUFFERER },
          .squeezed = DB_SUFFERS,
          .outcome = "Nobody was evicted: no pod that may go is above its request and holds enough." },
        { "all exempt",
          { TREE(90) },
          { HARD },
          1,
          { POD(DB, CRITICAL, 0, 30, 0) },
          .outcome = "Nobody was evicted: no pod was left that is not system-critical." },
        { "no eviction would help",
          { NODE(50 * MIB) },
          { HARD },
          1,
          { POD(DB, 0, 0, 30, 0) },
          .outcome =
                  "Nobody was evicted: all pods together would not free enough, and none is causing the shortage." },
        { "memory is on its way",
          { TREE(90), .expected_bytes = 10 * MIB },
          { HARD },
          1,
          { POD(DB, 0, 0, 30, 0) },
          .outcome = "Nobody was evicted: earlier victims would free enough." },
        { "no shortage",
          { TREE(400) },
          { HARD },
          .shortage = "Nothing: no threshold was met.",
          .outcome = "Nobody had to go." },
        { "disk",
          { SIGNAL_IMAGEFS, NODE(MIB) },
          { HARD },
          1,
          { { HOG, 0, MIB, 300 * MIB } },
          .shortage = "Space on the images' file system: 1Mi left, against a hard threshold of 100Mi.",
          .outcome =
                  "n/hog was evicted because no other pod was left. It was using 300Mi, and requests 1Mi." },
        { "inodes",
          { SIGNAL_NODEFS_INODES, NODE(2048) },
          { { 4096 } },
          2,
          { { HOG, .usage = 65536 }, { DB, .usage = 1 } },
          .shortage = "Inodes on the node's file system: 2048 left, against a hard threshold of 4096.",
          .outcome = "n/hog was evicted because it uses more inodes. It was using 65536." },
        { "processes",
          { SIGNAL_PIDS, NODE(2048) },
          { { 4096 } },
          .shortage = "Process ids: 2048 left, against a hard threshold of 4096." },
        { "a storage limit",
          { SIGNAL_STORAGE_LIMIT },
          {},
          1,
          { { HOG, 0, 20 * MIB, 30 * MIB } },
          .shortage = "Local storage: a pod went over its own limit.",
          .outcome =
                  "n/hog was evicted because it is above its own limit. It was using 30Mi, and the limit is 20Mi." },
};

/* A name in userdata is every pod's. */
static PodName name_of(int64_t id, void *userdata) {
        const char *name = id == HOG ? "hog" : "db";

        return (PodName){ "n", userdata ?: name };
}

static Decision decide_case(Case *c) {
        Decision decision = { c->observation, c->rules, c->pods, c->n_pods };

        decide(&decision);
        return decision;
}

static void test_decision_texts(void **state) {
        FOREACH_ITEM(c, CASES(cases)) {
                Case copy = *c;
                Decision decision = decide_case(&copy);
                _cleanup_json_ json_t *record = decision_record(&decision, c->n_pods, name_of, NULL);
                DecisionText text;

                decision_text(record, &text);
                expect_text(c->label, text.shortage, c->shortage ?: text.shortage);
                expect_text(c->label, text.fastest_growing, strempty(c->fastest_growing));
                expect_text(c->label, text.squeezed_pods, strempty(c->squeezed));
                expect_text(c->label, text.outcome, c->outcome ?: text.outcome);
                expect_text(c->label, text.relief, "");
        }
}

static void test_eviction_messages(void **state) {
        FOREACH_ITEM(c, CASES(cases)) {
                Case copy = *c;
                Decision decision = decide_case(&copy);
                Eviction eviction;

                if (!c->message)
                        continue;
                eviction_describe(&decision, &decision.pods[0], name_of, NULL, &eviction);
                expect_text(c->label, eviction.message, c->message);
                expect_int(c->label, eviction.kind, decision.shortage.kind);
        }
}

/* The longest message has three names: the squeezed pod's, the victim's and an exempt growing pod's. */
static void test_the_longest_names_fit_a_squeeze(void **state) {
        _cleanup_free_ char *name = text_repeat("", "n", 252, "z");
        Candidate pods[] = { SUFFERER, POD(2, 0, 0, 9999, 0), POD(3, CRITICAL, 0, 9999, 9) };
        Decision decision = { { TREE(400) }, { HARD }, pods, ELEMENTSOF(pods) };
        Eviction eviction;

        pods[0].thrashing.duration = 600000 * USEC_PER_MINUTE - SEC;
        pods[1].request = 9 * GIB + 1;
        decide(&decision);
        eviction_describe(&decision, &pods[0], name_of, name, &eviction);
        assert_non_null(strstr(eviction.message, "in 9999h59m59s. Pod nnn"));
        assert_true(endswith(eviction.message, "nz, which is exempt from eviction."));
}

static void test_observed_and_relieved(void **state) {
        static const struct {
                usec_t usec;
                const char *relief;
        } times[] = {
                { 1, "The shortage was over 1 ms later." },
                { 48000, "The shortage was over 48 ms later." },
                { 2500000, "The shortage was over 2.5 s later." },
                { 80 * SEC, "The shortage was over 1m20s later." },
        };
        Case leak = cases[0];
        Decision decision = decide_case(&leak);
        _cleanup_json_ json_t *record = decision_record(&decision, 2, name_of, NULL);
        DecisionText text;

        assert_int_equal(json_object_set_new(record, "observed", json_true()), 0);
        FOREACH_ITEM(c, CASES(times)) {
                assert_int_equal(json_object_set_new(record, "reliefUsec", json_integer(c->usec)), 0);
                decision_text(record, &text);
                assert_string_equal(text.relief, c->relief);
                assert_non_null(startswith(text.outcome, "n/hog would have been evicted because"));
        }
}

static void test_a_long_text_is_truncated(void **state) {
        _cleanup_free_ char *name = text_repeat("", "n", 253, "");
        Candidate pods[DECISION_PODS_MAX];
        Decision decision = { { TREE(0) }, { HARD }, pods, DECISION_PODS_MAX };
        _cleanup_json_ json_t *record = NULL;
        DecisionText text;

        for (int64_t i = 0; i < DECISION_PODS_MAX; i++)
                pods[i] = (Candidate) POD(i, 0, 0, 2, 0);
        decide(&decision);
        record = decision_record(&decision, DECISION_PODS_MAX, name_of, name);
        decision_text(record, &text);
        assert_int_equal(strlen(text.outcome), sizeof(text.outcome) - 1);
        assert_string_equal(text.relief, "");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_decision_texts),
                cmocka_unit_test(test_eviction_messages),
                cmocka_unit_test(test_the_longest_names_fit_a_squeeze),
                cmocka_unit_test(test_observed_and_relieved),
                cmocka_unit_test(test_a_long_text_is_truncated),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
