/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision-record.h"
#include "eviction/decision-text.h"
#include "helpers.h"

/* Records like this are on people's disks. If it stops matching, the format needs a new version. */
static const char version_1[] =
        "{'version': 1, 'signal': 'memory.available', 'omittedPods': 3,"
        " 'shortage': {'kind': 'exhaustion', 'scope': 'pods', 'threshold': 104857600, 'deficit': 20971520, 'critical': false},"
        " 'settings': {'ranking': 'keelet', 'squeeze': 'evict', 'hard': 104857600, 'soft': 314572800,"
        "  'minimumReclaim': 10485760, 'softGraceUsec': 30000000},"
        " 'situation': {'monotonicUsec': 90000000, 'capacity': 2147483648, 'killTimeUsec': 25000,"
        "  'expectedBytes': 4096, 'machineIsFull': true, 'system': {'usage': 1000, 'chargedBytes': 2000},"
        "  'pods': {'available': 94371840, 'fallRate': 5242880, 'softSinceUsec': 50000000,"
        "   'hardWasMet': true, 'softWasDue': true}, 'node': {'available': 524288000}},"
        " 'pods': ["
        "  {'namespace': 'n', 'name': 'leaker', 'uid': 'u2', 'serial': 2, 'priority': -1, 'request': 52428800,"
        "   'usage': 209715200, 'growthBytes': 5242880, 'workingSetBytes': 209715200,"
        "   'kubeletRequestBytes': 52428800, 'grower': true, 'victim': true, 'reason': 'it is growing faster'},"
        "  {'namespace': 'n', 'name': 'steady', 'uid': 'u1', 'serial': 1, 'priority': -1, 'usage': 1468006400,"
        "   'workingSetBytes': 1468006400, 'strainUsec': 1000000, 'calmUsec': 2000000},"
        "  {'namespace': 'm', 'name': 'dns', 'uid': 'u3', 'serial': 3, 'priority': 2000000000,"
        "   'request': 629145600, 'chargedBytes': 314572800, 'strainUsec': 8000000, 'stallUsec': 4000000,"
        "   'refaultedBytes': 2147483648, 'distinctBytes': 524288000, 'exempt': true, 'sufferer': true}]}";

static json_t *parse(const char *text) {
        _cleanup_free_ char *quoted = strdup(text);
        json_t *json;

        assert_non_null(quoted);
        for (char *p = quoted; (p = strchr(p, '\''));)
                *p = '"';
        json = json_loads(quoted, JSON_DECODE_ANY, NULL);
        assert_non_null(json);
        return json;
}

static json_t *replay(const json_t *record, ReplaySettings settings) {
        json_t *replayed = NULL;
        Error error;

        if (decision_replay(record, &settings, &replayed, &error) < 0)
                fail_msg("%s", error.message);
        return replayed;
}

static void test_version_1_replays_to_itself(void **state) {
        _cleanup_json_ json_t *record = parse(version_1), *replayed = replay(record, (ReplaySettings){});

        expect_json("version 1", replayed, version_1);
}

static void test_replay_with_other_settings(void **state) {
        static const struct {
                const char *settings;
                OptionalInt ranking;
                const char *kind, *victim;
        } cases[] = {
                { NULL, { .set = true, .value = RANKING_KUBELET }, "exhaustion", "steady" },
                { "keelet: {evictionRanking: kubelet}", {}, "exhaustion", "steady" },
                { "keelet: {evictionRanking: kubelet}",
                  { .set = true, .value = RANKING_KEELET },
                  "exhaustion",
                  "leaker" },
                /* 90Mi is left of 2Gi, which is 4.4%. */
                { "evictionHard: {memory.available: 5%}", {}, "exhaustion", "leaker" },
                { "evictionHard: {memory.available: 4%}", {}, "squeeze" },
                { "evictionHard: {memory.available: 4%}\nkeelet: {squeeze: off}", {}, "none" },
        };
        _cleanup_json_ json_t *record = parse(version_1);

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(
                        AT("systemReserved: {memory: 348Mi}\n%s", strempty(c->settings)));
                _cleanup_json_ json_t *replayed =
                        replay(record, (ReplaySettings){ c->settings ? config : NULL, c->ranking });
                const json_t *first = json_array_get(json_object_get(replayed, "pods"), 0);

                expect_text(strempty(c->settings),
                            json_get_string(json_object_get(replayed, "shortage"), "kind"), c->kind);
                expect_text(strempty(c->settings),
                            json_object_get(first, "victim") ? json_get_string(first, "name") : NULL,
                            c->victim);
        }
}

static void test_replay_with_other_reservations(void **state) {
        /* The machine has 2048Mi. The record has 90Mi left, and its pods use 1600Mi. */
        static const struct {
                int64_t recorded_limit, reserved, deficit;
        } cases[] = {
                { 1700, 348, 10 },
                { 1700, 300, 0 },
                { 1700, 848, 510 },
                /* As in the records of a release that did not store the limit. */
                { 0, 348, 10 },
                { 0, 300, 0 },
                { 0, 848, 501 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(AT(
                        "systemReserved: {memory: %jdMi}\nkeelet: {squeeze: off}", (intmax_t) c->reserved));
                _cleanup_json_ json_t *record = parse(version_1), *replayed = NULL;

                if (c->recorded_limit > 0)
                        assert_int_equal(json_object_set_new(json_object_get(record, "situation"),
                                                             "treeLimitBytes",
                                                             json_integer(c->recorded_limit * MIB)),
                                         0);
                replayed = replay(record, (ReplaySettings){ config });
                expect_int(AT("case %td", c - cases),
                           DIV_ROUND_UP(json_get_integer(json_object_get(replayed, "shortage"), "deficit"),
                                        MIB),
                           c->deficit);
        }
}

static void test_whom_a_record_concerns(void **state) {
        _cleanup_json_ json_t *record = parse(version_1);

        assert_true(decision_record_concerns(record, "n", "leaker"));
        assert_true(decision_record_concerns(record, "m", "dns"));
        assert_false(decision_record_concerns(record, "n", "steady"));
        assert_false(decision_record_concerns(record, "m", "leaker"));
}

static uint64_t seed;

static int64_t below(int64_t bound) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        return (int64_t) ((seed >> 24) % (uint64_t) bound);
}

/* Coarse, so that there are ties. */
static int64_t amount(int64_t steps) {
        return below(steps) * 16 * MIB;
}

static Candidate random_candidate(int64_t id, bool is_memory) {
        static const int64_t priorities[] = { -5, 0, 0, 0, 1000, 2000000000 };
        Candidate pod = { .id = id, .priority = priorities[below(ELEMENTSOF(priorities))] };

        pod.request = amount(30);
        pod.usage = amount(20);
        pod.growth_rate = below(4) == 0 ? amount(4) : 0;
        pod.rise = amount(3);
        if (!is_memory)
                return pod;

        pod.growth_bytes = below(4) == 0 ? below(32 * MIB) : 0;
        pod.working_set_bytes = pod.usage + amount(5);
        pod.charged_bytes = pod.working_set_bytes + amount(5);
        pod.kubelet_request_bytes = below(8) == 0 ? 0 : pod.request;
        if (below(5) == 0) {
                pod.thrashing.duration = below(20 * USEC_PER_SEC);
                pod.thrashing.stall = below(pod.thrashing.duration + 1);
                pod.thrashing.calm = below(4) == 0 ? USEC_PER_SEC : 0;
                pod.thrashing.distinct_bytes = amount(20);
                pod.thrashing.refaulted_bytes = pod.thrashing.distinct_bytes + amount(100);
        }
        return pod;
}

static Decision random_decision(Candidate *pods, size_t n_pods) {
        Decision decision = { .observation.now = USEC_PER_MINUTE, .pods = pods, .n_pods = n_pods };
        SignalObservation *observation = &decision.observation;

        observation->signal = below(2) ? SIGNAL_MEMORY : (Signal) below(SIGNAL_COUNT + 1);
        observation->kill_time = below(250 * USEC_PER_MSEC);
        observation->expected_bytes = below(4) == 0 ? amount(5) : 0;
        observation->machine_is_full = below(2);
        observation->host_growth_rate = below(4) == 0 ? amount(10) : 0;
        observation->capacity = 4 * GIB;
        for (ScopeObservation *observed = observation->by_scope;
             observed < observation->by_scope + SCOPE_COUNT; observed++) {
                observed->available = amount(40);
                observed->fall_rate = amount(100);
                observed->before.hard = below(2);
                observed->before.soft_since = below(2) ? below(USEC_PER_MINUTE) : 0;
                observed->before.soft_due = observed->before.soft_since > 0 && below(2);
        }
        observation->system = random_candidate(0, true);
        decision.rules.thresholds.hard = amount(12);
        decision.rules.thresholds.soft = amount(20);
        decision.rules.thresholds.minimum_reclaim = amount(5);
        decision.rules.thresholds.soft_grace = 30 * USEC_PER_SEC;
        decision.rules.ranking = below(2);
        decision.rules.squeeze = below(3);

        /* A storage limit is checked for one pod at a time, or a few. */
        if (observation->signal == SIGNAL_STORAGE_LIMIT)
                decision.n_pods %= 10;
        for (size_t i = 0; i < decision.n_pods; i++)
                pods[i] = random_candidate((int64_t) i + 1, observation->signal == SIGNAL_MEMORY);
        return decision;
}

static PodName name_of(int64_t id, void *userdata) {
        static const char *const names[] = { "a", "b", "c" };

        return (PodName){ "n", names[id % 3], "u" };
}

/* Who goes, and why, in order. */
static json_t *victims_of(const Decision *decision) {
        json_t *victims = json_array();

        for (const Candidate *pod = decision->pods; pod < decision->pods + decision->n_pods; pod++)
                if (pod->victim)
                        json_append(&victims, json_pack("[I, s]", (json_int_t) pod->id,
                                                        decision_reason(decision, pod)));
        return victims;
}

static void test_replay_gives_the_recorded_decision(void **state) {
        unsigned seen[SHORTAGE_EXHAUSTION + 1] = {};

        for (uint64_t trial = 1; trial <= 600; trial++) {
                Candidate pods[250], kept[DECISION_PODS_MAX];
                Decision decision, excerpt;

                seed = trial;
                decision = random_decision(pods, below(trial % 3 == 0 ? ELEMENTSOF(pods) : 10));
                decide(&decision);
                seen[decision.shortage.kind]++;

                _cleanup_json_ json_t *victims = victims_of(&decision);
                decision_copy_for_record(&decision, kept, &excerpt);
                _cleanup_json_ json_t *kept_victims = victims_of(&excerpt);
                _cleanup_json_ json_t *record = decision_record(&excerpt, decision.n_pods, name_of, NULL);
                _cleanup_json_ json_t *replayed = replay(record, (ReplaySettings){});

                if (!json_equal(victims, kept_victims) || !json_equal(record, replayed))
                        fail_msg("seed %ju", (uintmax_t) trial);
                assert_int_equal(json_get_integer(record, "omittedPods"),
                                 MAX((int64_t) decision.n_pods - 64, 0));
        }
        FOREACH_ITEM(count, CASES(seen))
                assert_true(*count >= 10);
}

static void test_damaged_records_say_what_is_wrong(void **state) {
        static const struct {
                const char *patch, *message;
                int code;
        } cases[] = {
                { "{'version': 2, 'pods': 7}", "it was written by a later release of keelet",
                  -EPROTONOSUPPORT },
                { "{'version': 0}", "it is not a decision record" },
                { "{'version': '1'}", "it is not a decision record" },
                { "{'signal': 'cpu'}", "it is not a decision record" },
                { "{'settings': {'ranking': 1}}", "it is not a decision record" },
                { "{'pods': {}}", "it is not a decision record" },
                { "{'pods': [{}, 7]}", "pods[1] is missing or not an object" },
                { "{'pods': [{'usage': 9223372036854775807}]}",
                  "pods[0].usage is not a whole number in range" },
                { "{'pods': [{'priority': -9223372036854775808}]}",
                  "pods[0].priority is not a whole number in range" },
                { "{'settings': {'hard': '100Mi'}}", "settings.hard is not a whole number in range" },
                { "{'situation': null}", "situation is missing or not an object" },
                { "{'situation': {'system': []}}", "situation.system is missing or not an object" },
                { "{'situation': {'node': {'available': -1}}}",
                  "situation.node.available is not a whole number in range" },
                { "{'situation': {'pods': {'fallRate': 1.5}}}",
                  "situation.pods.fallRate is not a whole number in range" },
                { "{'situation': {'killTimeUsec': 3600000000}}",
                  "situation.killTimeUsec is not a whole number in range" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *record = parse(version_1), *patch = parse(c->patch), *replayed = NULL;
                Error error;

                assert_int_equal(json_object_update_recursive(record, patch), 0);
                expect_int(c->patch, decision_replay(record, &(ReplaySettings){}, &replayed, &error),
                           c->code ?: -EBADMSG);
                expect_text(c->patch, error.message, c->message);
        }
}

static void test_too_many_pods(void **state) {
        _cleanup_json_ json_t *record = parse(version_1), *replayed = NULL;
        json_t *pods = json_object_get(record, "pods");
        Error error;

        while (json_array_size(pods) <= DECISION_PODS_MAX)
                assert_int_equal(json_array_append_new(pods, json_object()), 0);
        assert_int_equal(decision_replay(record, &(ReplaySettings){}, &replayed, &error), -EBADMSG);
}

/* Replaces one member in so many, at any depth, by one of the first few values. */
static void damage(json_t *json, const json_t *values, int64_t few, int64_t one_in) {
        const char *key;
        json_t *member;
        size_t index;

        json_array_foreach(json, index, member)
                damage(member, values, few, one_in);
        json_object_foreach(json, key, member)
                if (!streq(key, "version") && (few > 4 || json_is_integer(member)) && below(one_in) == 0)
                        (void) json_object_set(json, key, json_array_get(values, below(few)));
                else
                        damage(member, values, few, one_in);
}

/* The sanitizers do the checking. The first four values are the extremes that a record may hold. */
static void test_any_damage_is_survived(void **state) {
        _cleanup_json_ json_t *values = parse(
                "[0, 1, 60000000, 36028797018963968, 9223372036854775807, -9223372036854775808, -1,"
                " 1e300, null, true, [], {}, '%s%n', 'squeeze', 'limit', 'node', 'ephemeral-storage.limit']");
        unsigned accepted = 0;

        for (uint64_t trial = 1; trial <= 2000; trial++) {
                _cleanup_json_ json_t *record = parse(version_1), *replayed = NULL;
                Error error = {};
                DecisionText text;

                seed = trial;
                damage(record, values, trial % 2 ? 4 : (int64_t) json_array_size(values),
                       trial % 2 ? 2 : 12);
                decision_text(record, &text);
                (void) decision_record_concerns(record, "n", "leaker");
                if (decision_replay(record, &(ReplaySettings){}, &replayed, &error) < 0) {
                        assert_false(isempty(error.message));
                        continue;
                }
                decision_text(replayed, &text);
                accepted++;
        }
        assert_in_range(accepted, 500, 1500);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_version_1_replays_to_itself),
                cmocka_unit_test(test_replay_with_other_settings),
                cmocka_unit_test(test_replay_with_other_reservations),
                cmocka_unit_test(test_whom_a_record_concerns),
                cmocka_unit_test(test_replay_gives_the_recorded_decision),
                cmocka_unit_test(test_damaged_records_say_what_is_wrong),
                cmocka_unit_test(test_too_many_pods),
                cmocka_unit_test(test_any_damage_is_survived),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
