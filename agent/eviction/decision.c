/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision.h"

#include <string.h>

#include "eviction/selection.h"

/* Less than this is the everyday movement of the system's services. */
#define SYSTEM_GROWTH_MIN_BYTES (2 * MIB)

Rules rules_from_config(const EvictionConfig *config, Signal signal, int64_t capacity) {
        return (Rules){
                .levels = signal < SIGNAL_COUNT ? signal_levels(&config->signals[signal], capacity)
                                                : (Levels){},
                .ranking = config->ranking,
                .squeeze = config->squeeze,
        };
}

Shortage situation_shortage(const Situation *situation, const Rules *rules) {
        Shortage worst = { .scope = SCOPE_NODE };
        bool critical = false;

        for (Scope scope = situation->signal == SIGNAL_MEMORY ? 0 : SCOPE_NODE; scope < SCOPE_COUNT;
             scope++) {
                Shortage found = gauge_shortage(&situation->gauges[scope], &rules->levels, situation->now,
                                                situation->kill_time);

                found.scope = scope;
                critical = critical || found.critical;
                if (found.kind > worst.kind || (found.kind == worst.kind && found.deficit > worst.deficit))
                        worst = found;
        }
        worst.critical = critical;
        return worst;
}

static Holding holding(const Candidate *candidate) {
        return (Holding){ candidate->charged_bytes, candidate->usage };
}

typedef struct Needs {
        int64_t least, most;
} Needs;

static void add_sufferer(Needs *needs, Candidate *candidate, int64_t shortfall) {
        candidate->suffering = shortfall > 0;
        if (candidate->suffering)
                *needs = (Needs){ MIN(needs->least ?: shortfall, shortfall), MAX(needs->most, shortfall) };
}

static bool could_free(const Candidate *pod, int64_t bytes) {
        return !pod->suffering && !candidate_is_exempt(pod) && pod->charged_bytes > pod->request &&
               pod->charged_bytes >= bytes;
}

/* Sufferers share what is freed, so the greatest need counts, unless no pod could meet it. */
static Shortage find_squeeze(Decision *decision) {
        Candidate *system = &decision->situation.system, *end = decision->pods + decision->n_pods;
        bool can_meet_most = false;
        Needs needs = {};

        add_sufferer(&needs, system, thrashing_system_shortfall(&system->thrashing, holding(system)));
        for (Candidate *pod = decision->pods; pod < end; pod++)
                add_sufferer(&needs, pod,
                             thrashing_pod_shortfall(&pod->thrashing, holding(pod), pod->request));
        for (const Candidate *pod = decision->pods; pod < end; pod++)
                can_meet_most = can_meet_most || could_free(pod, needs.most);

        return (Shortage){
                .kind = needs.most > 0 ? SHORTAGE_SQUEEZE : SHORTAGE_NONE,
                .scope = decision->situation.machine_is_full ? SCOPE_NODE : SCOPE_POD_TREE,
                .deficit = can_meet_most ? needs.most : needs.least,
        };
}

static Order choose_order(const Decision *decision) {
        switch (decision->situation.signal) {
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

static void mark_victims(Decision *decision) {
        ShortageKind kind = decision->shortage.kind;
        int64_t needed = decision->shortage.deficit - decision->situation.expected_bytes;

        if (kind != SHORTAGE_LIMIT && kind != SHORTAGE_SQUEEZE) {
                select_victims(decision);
                return;
        }

        for (Candidate *pod = decision->pods; pod < decision->pods + decision->n_pods; pod++) {
                if (candidate_is_exempt(pod))
                        break;

                if (kind == SHORTAGE_LIMIT)
                        pod->victim = pod->usage > pod->request;
                else
                        pod->victim = decision->rules.squeeze == SQUEEZE_EVICT && needed > 0 &&
                                      decision->n_victims == 0 && would_relieve(decision, pod);
                decision->n_victims += pod->victim;
        }
}

void decide(Decision *decision) {
        Signal signal = decision->situation.signal;

        decision->n_victims = 0;
        decision->situation.system.suffering = false;
        decision->insufficient = false;
        for (Candidate *pod = decision->pods; pod < decision->pods + decision->n_pods; pod++)
                pod->suffering = pod->victim = pod->needed = pod->spared = false;

        decision->shortage = signal == SIGNAL_STORAGE_LIMIT
                                     ? (Shortage){ .kind = SHORTAGE_LIMIT, .scope = SCOPE_NODE }
                                     : situation_shortage(&decision->situation, &decision->rules);
        if (signal == SIGNAL_MEMORY && decision->rules.squeeze != SQUEEZE_OFF) {
                Shortage squeeze = find_squeeze(decision);

                if (squeeze.kind > decision->shortage.kind)
                        decision->shortage = squeeze;
        }

        decision->order = choose_order(decision);
        ranking_sort(decision->pods, decision->n_pods, decision->order);
        mark_victims(decision);
}

const char *decision_reason(const Decision *decision, const Candidate *victim) {
        const Candidate *next = victim + 1, *end = decision->pods + decision->n_pods;
        bool is_squeeze = decision->shortage.kind == SHORTAGE_SQUEEZE;

        if (decision->shortage.kind == SHORTAGE_LIMIT)
                return "it is above its own limit";
        if (decision->insufficient)
                return "it is causing the shortage";
        if (decision->pods[0].spared)
                return "the pods before it would not free enough";

        /* It is compared with the best of those that could have gone in its place. */
        while (next < end && (next->victim || (is_squeeze && !would_relieve(decision, next))))
                next++;
        if (next < end)
                return rank_key_reason(ranking_deciding_key(victim, next, decision->order), decision->order);
        return is_squeeze ? "it alone is above its request and holds enough" : "no other pod was left";
}

const Candidate *decision_grower(const Decision *decision) {
        const Candidate *pod = ranking_grower(decision->pods, decision->n_pods);
        const Candidate *system = &decision->situation.system;

        if (decision->shortage.scope == SCOPE_NODE &&
            system->growth_bytes >= MAX(pod ? pod->growth_bytes : 0, SYSTEM_GROWTH_MIN_BYTES))
                return system;
        return pod;
}

static void keep(Decision *excerpt, const Candidate *pod, size_t most) {
        for (size_t i = 0; i < excerpt->n_pods; i++)
                if (excerpt->pods[i].id == pod->id)
                        return;
        if (excerpt->n_pods < most)
                excerpt->pods[excerpt->n_pods++] = *pod;
}

void decision_excerpt(Decision *decision, Candidate pods[static DECISION_PODS_MAX], Decision *ret) {
        const Candidate *grower = ranking_grower(decision->pods, decision->n_pods);
        Order other = decision->order == ORDER_KUBELET ? ORDER_EXHAUSTION : ORDER_KUBELET;
        const Candidate *end = decision->pods + decision->n_pods, *fastest = fastest_growing_pod(decision);
        /* A squeeze's choice and its runner-up may rank behind many pods that are too small to help. */
        size_t choices = decision->shortage.kind == SHORTAGE_SQUEEZE ? 2 : 0;

        *ret = *decision;
        ret->pods = pods;
        ret->n_pods = 0;

        if (grower)
                keep(ret, grower, DECISION_PODS_MAX);
        if (fastest)
                keep(ret, fastest, DECISION_PODS_MAX);
        for (const Candidate *pod = decision->pods; pod < end && choices > 0; pod++)
                if (would_relieve(decision, pod)) {
                        keep(ret, pod, DECISION_PODS_MAX);
                        choices--;
                }
        for (const Candidate *pod = decision->pods; pod < end; pod++)
                if (pod->victim || pod->needed || pod == decision->pods)
                        keep(ret, pod, DECISION_PODS_MAX);
        for (const Candidate *pod = decision->pods; pod < end; pod++)
                if (pod->suffering)
                        keep(ret, pod, DECISION_PODS_MAX);
        for (const Candidate *pod = decision->pods; pod < end && ret->n_pods < DECISION_PODS_MAX * 2 / 3;
             pod++)
                keep(ret, pod, DECISION_PODS_MAX);

        ranking_sort(decision->pods, decision->n_pods,
                     decision->situation.signal == SIGNAL_MEMORY ? other : decision->order);
        for (const Candidate *pod = decision->pods; pod < end && ret->n_pods < DECISION_PODS_MAX; pod++)
                keep(ret, pod, DECISION_PODS_MAX);
        ranking_sort(ret->pods, ret->n_pods, ret->order);

        for (const Candidate *pod = decision->pods; pod < end; pod++)
                ret->situation.omitted_growth += projected_growth(decision, pod);
        for (size_t i = 0; i < ret->n_pods; i++)
                ret->situation.omitted_growth -= projected_growth(ret, &ret->pods[i]);
}
