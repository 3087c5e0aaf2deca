/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision-record.h"

#include "cgroup/sizing.h"
#include "document/json-numbers.h"

/* An estimate of the pod tree's limit may be off by this fraction. */
#define ESTIMATE_ERROR_DIVISOR 50

static const JsonNumber threshold_numbers[] = {
        { "hard", offsetof(Thresholds, hard) },
        { "soft", offsetof(Thresholds, soft) },
        { "minimumReclaim", offsetof(Thresholds, minimum_reclaim) },
        { "softGraceUsec", offsetof(Thresholds, soft_grace) },
        {},
};

static const JsonNumber observation_numbers[] = {
        { "monotonicUsec", offsetof(SignalObservation, now) },
        { "capacity", offsetof(SignalObservation, capacity) },
        { "killTimeUsec", offsetof(SignalObservation, kill_time) },
        { "expectedBytes", offsetof(SignalObservation, expected_bytes) },
        { "treeLimitBytes", offsetof(SignalObservation, tree_limit_bytes) },
        { "hostGrowthRate", offsetof(SignalObservation, host_growth_rate) },
        { "omittedGrowth", offsetof(SignalObservation, omitted_growth) },
        {},
};

static const JsonNumber scope_numbers[] = {
        { "available", offsetof(ScopeObservation, available) },
        { "fallRate", offsetof(ScopeObservation, fall_rate) },
        { "softSinceUsec", offsetof(ScopeObservation, before.soft_since) },
        { "aboveLimit", offsetof(ScopeObservation, above_limit) },
        { "limitLag", offsetof(ScopeObservation, limit_lag) },
        {},
};

static const JsonNumber candidate_numbers[] = {
        { "serial", offsetof(Candidate, id) },
        { "priority", offsetof(Candidate, priority), .is_signed = true },
        { "request", offsetof(Candidate, request) },
        { "usage", offsetof(Candidate, usage) },
        { "limit", offsetof(Candidate, limit) },
        { "retained", offsetof(Candidate, retained) },
        { "swapped", offsetof(Candidate, swapped) },
        { "growthRate", offsetof(Candidate, growth_rate) },
        { "rise", offsetof(Candidate, rise) },
        { "steadyUsec", offsetof(Candidate, steady) },
        { "growthBytes", offsetof(Candidate, growth_bytes) },
        { "chargedBytes", offsetof(Candidate, charged_bytes) },
        { "workingSetBytes", offsetof(Candidate, working_set_bytes) },
        { "kubeletRequestBytes", offsetof(Candidate, kubelet_request_bytes) },
        { "strainUsec", offsetof(Candidate, thrashing.duration) },
        { "stallUsec", offsetof(Candidate, thrashing.stall) },
        { "calmUsec", offsetof(Candidate, thrashing.calm) },
        { "ioStallUsec", offsetof(Candidate, thrashing.io_stall) },
        { "starvedUsec", offsetof(Candidate, thrashing.starved) },
        { "refaultedBytes", offsetof(Candidate, thrashing.refaulted_bytes) },
        { "distinctBytes", offsetof(Candidate, thrashing.distinct_bytes) },
        {},
};

static json_t *flag(bool value) {
        return value ? json_true() : NULL;
}

static json_t *scope_json(const ScopeObservation *observed) {
        return json_with_numbers(json_build((JsonMembers){
                                         { "hardWasMet", flag(observed->before.hard) },
                                         { "softWasDue", flag(observed->before.soft_due) },
                                 }),
                                 scope_numbers, observed);
}

static json_t *candidate_json(const Decision *decision, const Candidate *candidate, PodName name) {
        return json_with_numbers(
                json_build((JsonMembers){
                        { "namespace", json_text(name.namespace) },
                        { "name", json_text(name.name) },
                        { "uid", json_text(name.uid) },
                        { "exempt", flag(candidate_is_exempt(candidate)) },
                        { "grower", flag(candidate == decision_fastest_growing(decision)) },
                        { "sufferer", flag(candidate->squeezed) },
                        { "victim", flag(candidate->victim) },
                        { "spared", flag(candidate->spared) },
                        { "reason",
                          candidate->victim ? json_string(decision_reason(decision, candidate)) : NULL },
                        { "message", candidate->victim ? json_text(name.message) : NULL },
                }),
                candidate_numbers, candidate);
}

static json_t *observation_json(const Decision *decision) {
        const SignalObservation *observation = &decision->observation;
        bool is_memory = observation->signal == SIGNAL_MEMORY;

        return json_with_numbers(
                json_build((JsonMembers){
                        { scope_names[SCOPE_POD_TREE],
                          is_memory ? scope_json(&observation->by_scope[SCOPE_POD_TREE]) : NULL },
                        { scope_names[SCOPE_NODE], scope_json(&observation->by_scope[SCOPE_NODE]) },
                        { "system",
                          is_memory ? candidate_json(decision, &observation->system, (PodName){}) : NULL },
                        { "machineIsFull", flag(observation->machine_is_full) },
                }),
                observation_numbers, observation);
}

json_t *decision_record(const Decision *decision, size_t n_ranked, PodNamer namer, void *userdata) {
        const Shortage *shortage = &decision->shortage;
        const EvictionRules *rules = &decision->rules;
        json_t *pods = json_array();

        for (const Candidate *pod = decision->pods; pod < decision->pods + decision->n_pods; pod++)
                json_append(&pods, candidate_json(decision, pod, namer(pod->id, userdata)));

        return json_pack(
                "{s:i, s:s, s:{s:s, s:s, s:I, s:I, s:b, s:o*}, s:o, s:o, s:o, s:I}", "version",
                DECISION_RECORD_VERSION, "signal", signal_names[decision->observation.signal], "shortage",
                "kind", shortage_kind_names[shortage->kind], "scope", scope_names[shortage->scope],
                "threshold", (json_int_t) shortage->threshold, "deficit", (json_int_t) shortage->deficit,
                "critical", shortage->critical, "insufficient", flag(decision->insufficient), "settings",
                json_with_numbers(json_pack("{s:s, s:s}", "ranking", ranking_kind_names[rules->ranking],
                                            "squeeze", squeeze_mode_names[rules->squeeze]),
                                  threshold_numbers, &rules->thresholds),
                "situation", observation_json(decision), "pods", pods, "omittedPods",
                (json_int_t) (n_ranked - decision->n_pods));
}

static int read_observation(const json_t *object, SignalObservation *observation, Error *error) {
        bool is_memory = observation->signal == SIGNAL_MEMORY;
        int r = json_read_numbers(object, "situation", observation_numbers, observation, error);

        for (Scope scope = is_memory ? 0 : SCOPE_NODE; scope < SCOPE_COUNT && r >= 0; scope++) {
                const json_t *json = json_object_get(object, scope_names[scope]);
                ScopeObservation *observed = &observation->by_scope[scope];

                observed->before.hard = json_is_true(json_object_get(json, "hardWasMet"));
                observed->before.soft_due = json_is_true(json_object_get(json, "softWasDue"));
                r = json_read_numbers(json, AT("situation.%s", scope_names[scope]), scope_numbers, observed,
                                      error);
        }
        if (r >= 0 && observation->kill_time > USEC_PER_MINUTE)
                r = error_set(error, -EBADMSG, "situation.killTimeUsec is not a whole number in range");
        if (r >= 0 && is_memory)
                r = json_read_numbers(json_object_get(object, "system"), "situation.system",
                                      candidate_numbers, &observation->system, error);
        observation->machine_is_full = json_is_true(json_object_get(object, "machineIsFull"));
        return r;
}

static int read_inputs(const json_t *record, Decision *decision, Error *error) {
        const json_t *settings = json_object_get(record, "settings"),
                     *pods = json_object_get(record, "pods");
        int signal = text_index(signal_names, json_get_string(record, "signal"));
        int ranking = text_index(ranking_kind_names, json_get_string(settings, "ranking"));
        int squeeze = text_index(squeeze_mode_names, json_get_string(settings, "squeeze"));
        int64_t version = json_get_integer(record, "version");
        int r;

        if (version > DECISION_RECORD_VERSION)
                return error_set(error, -EPROTONOSUPPORT, "it was written by a later release of keelet");
        if (version != DECISION_RECORD_VERSION || signal < 0 || ranking < 0 || squeeze < 0 ||
            !json_is_array(pods) || json_array_size(pods) > DECISION_PODS_MAX)
                return error_set(error, -EBADMSG, "it is not a decision record");

        decision->observation.signal = signal;
        decision->rules = (EvictionRules){ .ranking = ranking, .squeeze = squeeze };
        decision->n_pods = json_array_size(pods);
        r = json_read_numbers(settings, "settings", threshold_numbers, &decision->rules.thresholds, error)
                    ?: read_observation(json_object_get(record, "situation"), &decision->observation, error);
        for (size_t i = 0; i < decision->n_pods && r >= 0; i++)
                r = json_read_numbers(json_array_get(pods, i), AT("pods[%zu]", i), candidate_numbers,
                                      &decision->pods[i], error);
        return r;
}

static PodName recorded_name(int64_t id, void *userdata) {
        FOREACH_JSON(pod, userdata)
                if (json_get_integer(pod, "serial") == id)
                        return (PodName){
                                .namespace = json_get_string(pod, "namespace"),
                                .name = json_get_string(pod, "name"),
                                .uid = json_get_string(pod, "uid"),
                        };
        return (PodName){};
}

/* Older records lack the pod tree's limit. The pods' usage and the available memory add up to a little less
 * than that limit. */
static int64_t estimate_tree_limit(const Decision *decision, int64_t configured) {
        const SignalObservation *observation = &decision->observation;
        int64_t estimate = observation->by_scope[SCOPE_POD_TREE].available + observation->expected_bytes;

        for (size_t i = 0; i < decision->n_pods; i++)
                estimate += decision->pods[i].usage;
        return llabs(configured - estimate) <= configured / ESTIMATE_ERROR_DIVISOR ? configured : estimate;
}

/* Resizes the recorded pod tree to the limit that this configuration would give it on that machine. */
static void apply_reservations(Decision *decision, const Config *config) {
        SignalObservation *observation = &decision->observation;
        ScopeObservation *observed = &observation->by_scope[SCOPE_POD_TREE];
        int64_t limit =
                tree_limits(config, &(Machine){ .memory_bytes = observation->capacity }).memory_bytes;
        int64_t change = limit - (observation->tree_limit_bytes ?: estimate_tree_limit(decision, limit));
        int64_t headroom = observed->available - observed->above_limit + change;

        observed->available = MAX(headroom, 0);
        observed->above_limit = MAX(-headroom, 0);
        observed->limit_lag = MAX(observed->limit_lag - change, 0);
        observation->tree_limit_bytes = limit;
}

int decision_replay(const json_t *record, const ReplaySettings *settings, json_t **ret, Error *error) {
        Candidate pods[DECISION_PODS_MAX] = {};
        Decision decision = { .pods = pods };
        size_t omitted = (size_t) CLAMP(json_get_integer(record, "omittedPods"), 0, INT32_MAX);
        int r = read_inputs(record, &decision, error);

        if (r < 0)
                return r;
        if (settings->config)
                decision.rules =
                        eviction_rules_from_config(&settings->config->eviction, decision.observation.signal,
                                                   decision.observation.capacity);
        if (settings->config && decision.observation.signal == SIGNAL_MEMORY)
                apply_reservations(&decision, settings->config);
        if (settings->ranking.set)
                decision.rules.ranking = settings->ranking.value;

        decide(&decision);
        *ret = decision_record(&decision, decision.n_pods + omitted, recorded_name,
                               json_object_get(record, "pods"));
        return *ret ? 0 : error_set(error, -ENOMEM, "%m");
}

bool decision_record_concerns(const json_t *record, const char *namespace, const char *name) {
        FOREACH_JSON(pod, json_object_get(record, "pods"))
                if (streq(json_get_string(pod, "namespace"), namespace) &&
                    streq(json_get_string(pod, "name"), name) &&
                    (json_object_get(pod, "victim") || json_object_get(pod, "grower") ||
                     json_object_get(pod, "sufferer") || json_object_get(pod, "spared")))
                        return true;
        return false;
}
