/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision.h"

/* How far ahead growth is projected. Disks and process ids are read only every 10 s. */
#define MEMORY_HORIZON_SECONDS 3
#define PERIODIC_HORIZON_SECONDS 10

/* A burst does not keep its pace for seconds, so no projection exceeds this share of the capacity. */
#define PROJECTION_MAX_DIVISOR 5

/* A pod that would take longer than this to use up what is available is not causing the shortage yet. */
#define CAUSING_HORIZON_SECONDS 600

/* A pod whose usage has not moved for this long has stopped growing. */
#define STOPPED_USEC USEC_PER_SEC

/* Less than this is the everyday movement of the system's services. */
#define SYSTEM_GROWTH_MIN_BYTES (2 * MIB)

static const Candidate *pods_end(const Decision *decision) {
        return decision->pods + decision->n_pods;
}

EvictionRules eviction_rules_from_config(const EvictionConfig *config, Signal signal, int64_t capacity) {
        return (EvictionRules){
                .thresholds = signal < SIGNAL_COUNT
                                      ? thresholds_from_config(&config->signals[signal], capacity)
                                      : (Thresholds){},
                .ranking = config->ranking,
                .squeeze = config->squeeze,
        };
}

Shortage observation_shortage(const SignalObservation *observation, const EvictionRules *rules) {
        Shortage worst = { .scope = SCOPE_NODE };
        bool critical = false;

        for (Scope scope = observation->signal == SIGNAL_MEMORY ? 0 : SCOPE_NODE; scope < SCOPE_COUNT;
             scope++) {
                Shortage found = scope_shortage(&observation->by_scope[scope], &rules->thresholds,
                                                observation->now, observation->kill_time);

                found.scope = scope;
                critical = critical || found.critical;
                if (found.kind > worst.kind || (found.kind == worst.kind && found.deficit > worst.deficit))
                        worst = found;
        }
        worst.critical = critical;
        return worst;
}

int64_t min_useful_reclaim(Signal signal, int64_t threshold) {
        switch (signal) {
        case SIGNAL_PIDS:
                return MIN(threshold / 10, 32);
        case SIGNAL_NODEFS_INODES:
        case SIGNAL_IMAGEFS_INODES:
                return MIN(threshold / 10, 1000);
        default:
                return MIN(threshold / 10, 32 * MIB);
        }
}

static int64_t decision_least_relief(const Decision *decision) {
        return min_useful_reclaim(decision->observation.signal, decision->shortage.threshold);
}

static int64_t project(const SignalObservation *observation, int64_t rate) {
        int64_t amount = rate * (observation->signal == SIGNAL_MEMORY ? MEMORY_HORIZON_SECONDS
                                                                      : PERIODIC_HORIZON_SECONDS);

        return MIN(amount, observation->capacity > 0 ? observation->capacity / PROJECTION_MAX_DIVISOR
                                                     : INT64_C(1) << 50);
}

static bool is_within_request(const Decision *decision, const Candidate *pod) {
        return decision->order != ORDER_INODES && pod->request > 0 && pod->usage <= pod->request;
}

/* Starting a process makes any pod grow for a moment, and that must not be taken for a leak. */
static bool may_be_leaking(const Decision *decision, const Candidate *pod) {
        return pod->usage >= decision_least_relief(decision) / 4 &&
               (decision->shortage.scope != SCOPE_NODE ||
                pod->growth_rate >= decision->observation.host_growth_rate);
}

int64_t projected_growth(const Decision *decision, const Candidate *pod) {
        int64_t amount = project(&decision->observation, pod->growth_rate);

        /* A leak may be too slow to have a rate, and a pod that has just stopped growing still has one. */
        if (decision->observation.signal == SIGNAL_MEMORY && !pod->growing)
                amount = 0;
        else if (decision->observation.signal == SIGNAL_MEMORY && may_be_leaking(decision, pod))
                amount = MAX(amount, decision_least_relief(decision));

        /* Projecting a pod past its request would get it evicted instead of pods that are past theirs. */
        if (is_within_request(decision, pod))
                amount = MIN(amount, pod->request - pod->usage);
        return pod->limit > 0 ? CLAMP(pod->limit - pod->usage, 0, amount) : amount;
}

bool host_growth_matters(const SignalObservation *observation, int64_t threshold) {
        return project(observation, observation->host_growth_rate) >
               min_useful_reclaim(observation->signal, threshold);
}

static int64_t projected_host_growth(const Decision *decision) {
        const SignalObservation *observation = &decision->observation;

        return decision->shortage.scope == SCOPE_NODE &&
                               host_growth_matters(observation, decision->shortage.threshold)
                       ? project(observation, observation->host_growth_rate)
                       : 0;
}

/* NULL if no pod grows, or the host grows more. */
static const Candidate *most_projected_growth(const Decision *decision) {
        int64_t most = projected_host_growth(decision);
        const Candidate *fastest = NULL;

        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++) {
                int64_t amount = projected_growth(decision, pod);

                if (amount > most) {
                        most = amount;
                        fastest = pod;
                }
        }
        return fastest;
}

/* A pod is causing the shortage if it grows fast enough to use up what is available, and has already grown
 * by that amount or by a quarter of the deficit. A pod within its request must have grown by both. */
static bool is_causing(const Decision *decision, const Candidate *pod) {
        const Shortage *shortage = &decision->shortage;
        const ScopeObservation *observed = &decision->observation.by_scope[shortage->scope];
        int64_t left = observed->available - observed->above_limit + observed->limit_lag;

        if (pod->growth_rate < MAX(left / CAUSING_HORIZON_SECONDS, 1) ||
            pod->rise < MAX(decision_least_relief(decision), 1))
                return false;
        return pod->rise >= (is_within_request(decision, pod) ? MAX(left, shortage->deficit / 4)
                                                              : MIN(left, shortage->deficit / 4));
}

typedef struct ExpectedGrowth {
        int64_t total; /* of the pods and the host */
        const Candidate *fastest;
} ExpectedGrowth;

/* What evicting a pod frees, plus the growth that it prevents. Evicting the fastest-growing pod counts as
 * ending all growth, because whether the others' growth calls for another eviction is easier to tell once
 * that pod is gone. In a damaged record, sums of these may exceed 64 bits. */
static __int128 relief(const Decision *decision, const ExpectedGrowth *growth, const Candidate *pod) {
        if (growth->fastest && pod == growth->fastest)
                return (__int128) pod->usage - pod->swapped + growth->total;
        return MAX(pod->usage - pod->retained - pod->swapped, 0) + projected_growth(decision, pod);
}

/* Marks the pods that must go to free the deficit. False, with none marked, if all would not be enough. */
static bool mark_needed(Decision *decision, const ExpectedGrowth *growth, int64_t deficit) {
        __int128 missing = MAX(deficit + growth->total, decision_least_relief(decision)) -
                           decision->observation.expected_bytes;
        size_t count = 0;

        for (; missing > 0; count++) {
                if (count == decision->n_pods || candidate_is_exempt(&decision->pods[count]))
                        return false;
                missing -= relief(decision, growth, &decision->pods[count]);
        }

        /* As in preemption, the pods that rank last get the first chance to stay. */
        while (count > 0) {
                Candidate *pod = &decision->pods[--count];
                __int128 without = missing + relief(decision, growth, pod);

                pod->spared = without <= 0 && !is_causing(decision, pod);
                pod->needed = !pod->spared;
                if (pod->spared)
                        missing = without;
        }
        return true;
}

/* Takes pods in the order of the ranking until they free the deficit and the projected growth, and then
 * spares each that is not needed. If all together do not free that much, it takes only those that are
 * causing the shortage. */
static void select_victims(Decision *decision) {
        const SignalObservation *observation = &decision->observation;
        const Shortage *shortage = &decision->shortage;
        const ScopeObservation *observed = &observation->by_scope[shortage->scope];
        int64_t below_threshold = shortage->threshold - observed->available + observed->above_limit;
        ExpectedGrowth growth = { projected_host_growth(decision) + observation->omitted_growth,
                                  most_projected_growth(decision) };

        if (shortage->deficit <= observation->expected_bytes)
                return;
        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                growth.total += projected_growth(decision, pod);

        /* Where the minimum reclaim is out of reach, getting back above the threshold still helps. */
        decision->insufficient = !mark_needed(decision, &growth, shortage->deficit) &&
                                 !(below_threshold > observation->expected_bytes &&
                                   mark_needed(decision, &growth, below_threshold));

        for (Candidate *pod = decision->pods; pod < pods_end(decision) && !candidate_is_exempt(pod); pod++) {
                if (decision->insufficient) {
                        pod->needed = is_causing(decision, pod);
                        pod->spared = !pod->needed;
                }

                /* How much disk or how many PIDs a victim frees is known only once it is gone, so one pod is
                 * evicted at a time. */
                pod->victim =
                        pod->needed && (observation->signal == SIGNAL_MEMORY || decision->n_victims == 0);
                decision->n_victims += pod->victim;
        }
}

static ChargedMemory charged_memory(const Candidate *candidate) {
        return (ChargedMemory){ candidate->charged_bytes, candidate->usage };
}

typedef struct Shortfalls {
        int64_t least, most;
} Shortfalls;

static void mark_if_squeezed(Shortfalls *shortfalls, Candidate *candidate, int64_t shortfall) {
        candidate->squeezed = shortfall > 0;
        if (candidate->squeezed)
                *shortfalls = (Shortfalls){ MIN(shortfalls->least ?: shortfall, shortfall),
                                            MAX(shortfalls->most, shortfall) };
}

static bool could_free(const Candidate *pod, int64_t bytes) {
        return !pod->squeezed && !candidate_is_exempt(pod) && pod->charged_bytes > pod->request &&
               pod->charged_bytes - pod->swapped >= bytes;
}

/* The squeezed pods share what is freed, so the deficit is the largest shortfall. If no pod holds that much,
 * it is the smallest. */
static Shortage find_squeeze(Decision *decision) {
        Candidate *system = &decision->observation.system;
        bool can_meet_most = false;
        Shortfalls shortfalls = {};

        mark_if_squeezed(&shortfalls, system,
                         thrashing_system_shortfall(&system->thrashing, charged_memory(system)));
        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                mark_if_squeezed(
                        &shortfalls, pod,
                        thrashing_pod_shortfall(&pod->thrashing, charged_memory(pod), pod->request));
        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                can_meet_most = can_meet_most || could_free(pod, shortfalls.most);

        return (Shortage){
                .kind = shortfalls.most > 0 ? SHORTAGE_SQUEEZE : SHORTAGE_NONE,
                .scope = decision->observation.machine_is_full ? SCOPE_NODE : SCOPE_POD_TREE,
                .deficit = can_meet_most ? shortfalls.most : shortfalls.least,
        };
}

static RankOrder choose_order(const Decision *decision) {
        switch (decision->observation.signal) {
        case SIGNAL_MEMORY:
                if (decision->rules.ranking == RANKING_KUBELET)
                        return ORDER_KUBELET;
                return decision->shortage.kind == SHORTAGE_SQUEEZE ? ORDER_SQUEEZE : ORDER_EXHAUSTION;
        case SIGNAL_NODEFS_INODES:
        case SIGNAL_IMAGEFS_INODES:
                return ORDER_INODES;
        case SIGNAL_PIDS:
                return ORDER_PIDS;
        default:
                return ORDER_DISK;
        }
}

static bool would_relieve(const Decision *decision, const Candidate *pod) {
        return could_free(pod, decision->shortage.deficit);
}

/* In a squeeze, a pod that keeps allocating holds every other allocation in direct reclaim. That slows its
 * own growth too, so waiting for the growth to show would take long. A rate takes seconds to decay, so it
 * does not tell whether the pod has stopped. */
static bool is_allocating_fast(const Decision *decision, const Candidate *pod) {
        return pod->steady < STOPPED_USEC && projected_growth(decision, pod) > SQUEEZE_GROWTH_MAX_BYTES;
}

/* Marks every pod above its storage limit, or the first pod that would end a squeeze. */
static void mark_victims(Decision *decision) {
        bool is_limit = decision->shortage.kind == SHORTAGE_LIMIT;
        bool may_evict = decision->rules.squeeze == SQUEEZE_EVICT &&
                         decision->shortage.deficit > decision->observation.expected_bytes;

        for (Candidate *pod = decision->pods; pod < pods_end(decision) && !candidate_is_exempt(pod); pod++) {
                if (is_limit)
                        pod->victim = pod->usage > pod->request;
                else
                        pod->victim = may_evict && decision->n_victims == 0 && would_relieve(decision, pod);
                decision->n_victims += pod->victim;
                if (pod->victim && !is_limit)
                        decision->shortage.critical = is_allocating_fast(decision, pod);
        }
}

void decide(Decision *decision) {
        Signal signal = decision->observation.signal;

        decision->n_victims = 0;
        decision->observation.system.squeezed = false;
        decision->insufficient = false;
        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                pod->squeezed = pod->victim = pod->needed = pod->spared = false;

        decision->shortage = signal == SIGNAL_STORAGE_LIMIT
                                     ? (Shortage){ .kind = SHORTAGE_LIMIT, .scope = SCOPE_NODE }
                                     : observation_shortage(&decision->observation, &decision->rules);
        if (signal == SIGNAL_MEMORY && decision->rules.squeeze != SQUEEZE_OFF) {
                Shortage squeeze = find_squeeze(decision);

                if (squeeze.kind > decision->shortage.kind)
                        decision->shortage = squeeze;
        }

        decision->order = choose_order(decision);
        ranking_sort(decision->pods, decision->n_pods, decision->order);
        if (decision->shortage.kind == SHORTAGE_LIMIT || decision->shortage.kind == SHORTAGE_SQUEEZE)
                mark_victims(decision);
        else
                select_victims(decision);
}

const char *decision_reason(const Decision *decision, const Candidate *victim) {
        const Candidate *next = victim + 1, *end = pods_end(decision);
        bool is_squeeze = decision->shortage.kind == SHORTAGE_SQUEEZE;

        if (decision->shortage.kind == SHORTAGE_LIMIT)
                return "it is above its own limit";
        if (decision->insufficient)
                return "it is causing the shortage";
        if (decision->pods[0].spared)
                return "the pods before it would not free enough";

        /* The victim is compared with the first pod that could have been evicted in its place. */
        while (next < end && (next->victim || (is_squeeze && !would_relieve(decision, next))))
                next++;
        if (next < end)
                return rank_key_reason(ranking_deciding_key(victim, next, decision->order), decision->order);
        return is_squeeze ? "it alone is above its request and holds enough" : "no other pod was left";
}

const Candidate *decision_fastest_growing(const Decision *decision) {
        const Candidate *pod = ranking_fastest_growing(decision->pods, decision->n_pods);
        const Candidate *system = &decision->observation.system;

        if (decision->shortage.scope == SCOPE_NODE &&
            system->growth_bytes >= MAX(pod ? pod->growth_bytes : 0, SYSTEM_GROWTH_MIN_BYTES))
                return system;
        return pod;
}

/* Adds a pod, which may be NULL, unless the excerpt has it or is full. */
static void keep(Decision *excerpt, const Candidate *pod) {
        if (!pod || excerpt->n_pods == DECISION_PODS_MAX)
                return;
        for (size_t i = 0; i < excerpt->n_pods; i++)
                if (excerpt->pods[i].id == pod->id)
                        return;
        excerpt->pods[excerpt->n_pods++] = *pod;
}

void decision_copy_for_record(Decision *decision, Candidate pods[static DECISION_PODS_MAX], Decision *ret) {
        RankOrder other = decision->order == ORDER_KUBELET ? ORDER_EXHAUSTION : ORDER_KUBELET;
        /* A squeeze's victim and the runner-up may rank behind many pods that are too small to help. */
        size_t choices = decision->shortage.kind == SHORTAGE_SQUEEZE ? 2 : 0;

        *ret = *decision;
        ret->pods = pods;
        ret->n_pods = 0;

        keep(ret, ranking_fastest_growing(decision->pods, decision->n_pods));
        keep(ret, most_projected_growth(decision));
        for (const Candidate *pod = decision->pods; pod < pods_end(decision) && choices > 0; pod++)
                if (would_relieve(decision, pod)) {
                        keep(ret, pod);
                        choices--;
                }
        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                if (pod->victim || pod->needed || pod == decision->pods)
                        keep(ret, pod);
        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                if (pod->squeezed)
                        keep(ret, pod);
        for (const Candidate *pod = decision->pods;
             pod < pods_end(decision) && ret->n_pods < DECISION_PODS_MAX * 2 / 3; pod++)
                keep(ret, pod);

        ranking_sort(decision->pods, decision->n_pods,
                     decision->observation.signal == SIGNAL_MEMORY ? other : decision->order);
        for (const Candidate *pod = decision->pods;
             pod < pods_end(decision) && ret->n_pods < DECISION_PODS_MAX; pod++)
                keep(ret, pod);
        ranking_sort(ret->pods, ret->n_pods, ret->order);

        for (Candidate *pod = decision->pods; pod < pods_end(decision); pod++)
                ret->observation.omitted_growth += projected_growth(decision, pod);
        for (size_t i = 0; i < ret->n_pods; i++)
                ret->observation.omitted_growth -= projected_growth(ret, &ret->pods[i]);
}
