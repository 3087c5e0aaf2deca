/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides from a signal's observation which pods are evicted. The daemon and "keelctl replay" both call
 * decide(). Nothing here allocates or does I/O. */
#pragma once

#include "eviction/ranking.h"
#include "eviction/shortage.h"

/* The configuration that applies to one signal. */
typedef struct EvictionRules {
        Thresholds thresholds;
        RankingKind ranking;
        SqueezeMode squeeze;
} EvictionRules;

EvictionRules eviction_rules_from_config(const EvictionConfig *config, Signal signal, int64_t capacity);

/* Everything that was measured for one signal, apart from the pods. Disk and PID signals use only the
 * members up to by_scope[SCOPE_NODE]. A storage limit uses only the signal. */
typedef struct SignalObservation {
        Signal signal;
        usec_t now;               /* monotonic */
        int64_t capacity;         /* the base of a threshold that is given in percent */
        int64_t host_growth_rate; /* of the usage outside the pods, per second */
        int64_t omitted_growth;   /* projected growth of the pods that decision_copy_for_record() left out */
        ScopeObservation by_scope[SCOPE_COUNT];

        /* How long a kill takes until memory starts to come back. */
        usec_t kill_time;
        int64_t expected_bytes;   /* what earlier victims have yet to free */
        Candidate system;         /* system.slice, which is ranked but never evicted */
        int64_t tree_limit_bytes; /* not an input of decide(); for a replay with other reservations */
        bool machine_is_full;     /* reclaim ran because the machine was full, and not the pod tree */
} SignalObservation;

/* The most urgent shortage that the thresholds show in any scope. Only decide() finds a squeeze: thrashing
 * because the node or the pod tree is full (see thrashing.h). */
Shortage observation_shortage(const SignalObservation *observation, const EvictionRules *rules);

/* The caller owns pods. decide() sorts and marks them. */
typedef struct Decision {
        SignalObservation observation;
        EvictionRules rules;
        Candidate *pods;
        size_t n_pods;

        /* Set by decide(). */
        Shortage shortage;
        RankOrder order;
        size_t n_victims;
        bool insufficient; /* all pods together could not end the shortage */
} Decision;

/* How much the victim of a squeeze may grow during its grace period, since shutting down takes some memory
 * too. If more is projected, the squeeze is critical. */
#define SQUEEZE_GROWTH_MAX_BYTES (8 * MIB)

/* Finds the shortage, ranks the pods and marks the victims. For a threshold, the victims are the first pods
 * whose eviction helps. Disk and PID signals get one victim at a time. For a storage limit, which the caller
 * passes as a pod's request, the victims are the pods above that limit. A squeeze has at most one victim. */
void decide(Decision *decision);

/* Why a victim was chosen, as a phrase that completes "it was chosen because". */
const char *decision_reason(const Decision *decision, const Candidate *victim);

/* The candidate that grows fastest: a pod, the observation's system services, or NULL. */
const Candidate *decision_fastest_growing(const Decision *decision);

#define DECISION_PODS_MAX 64

/* Copies a decision for its record, with at most DECISION_PODS_MAX pods: those that played a part, then the
 * first of keelet's ranking and of the kubelet's. Reorders the original's pods. */
void decision_copy_for_record(Decision *decision, Candidate pods[static DECISION_PODS_MAX], Decision *ret);

/* The smallest amount that is worth evicting a pod for. A threshold is crossed by a few pages or blocks, and
 * without this minimum any pod would be enough to end the shortage, for a moment. */
int64_t min_useful_reclaim(Signal signal, int64_t threshold);
/* How much more a pod is expected to use in the next few seconds. */
int64_t projected_growth(const Decision *decision, const Candidate *pod);
/* Whether the growth outside the pods is large enough to change which pods are evicted. */
bool host_growth_matters(const SignalObservation *observation, int64_t threshold);
