/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From what was measured to who is evicted. The daemon and keelctl replay both call decide(), which
 * allocates nothing. */
#pragma once

#include "eviction/ranking.h"
#include "eviction/shortage.h"

typedef struct Rules {
        Levels levels;
        RankingKind ranking;
        SqueezeMode squeeze;
} Rules;

Rules rules_from_config(const EvictionConfig *config, Signal signal, int64_t capacity);

/* All that was measured, apart from the pods. Other signals than memory need only the members up to
 * the gauges, and of those the node's; a storage limit needs only the first. */
typedef struct Situation {
        Signal signal;
        usec_t now;               /* monotonic */
        int64_t capacity;         /* what a threshold in percent is a share of */
        int64_t host_growth_rate; /* of what is used outside the pods, a second */
        int64_t omitted_growth;   /* projected for the pods that an excerpt left out */
        Gauge gauges[SCOPE_COUNT];

        usec_t kill_time;
        int64_t expected_bytes;   /* from earlier victims */
        Candidate system;         /* the system's services */
        int64_t tree_limit_bytes; /* not decided on; for a replay with other reservations */
        bool machine_is_full;     /* as opposed to the pod tree alone */
} Situation;

/* The most urgent shortage that the gauges show. A squeeze does not show in them. */
Shortage situation_shortage(const Situation *situation, const Rules *rules);

/* pods is the caller's, and is sorted and marked. */
typedef struct Decision {
        Situation situation;
        Rules rules;
        Candidate *pods;
        size_t n_pods;

        /* Set by decide(). */
        Shortage shortage;
        Order order;
        size_t n_victims;
        bool insufficient; /* all pods together could not end the shortage */
} Decision;

/* For a threshold, eviction/selection.h chooses the victims. For a storage limit, which goes in a pod's
 * request, they are those above it. A squeeze has at most one. */
void decide(Decision *decision);

/* Completes "it was chosen because". */
const char *decision_reason(const Decision *decision, const Candidate *victim);

/* Who grows most: a pod, the situation's system, or NULL. */
const Candidate *decision_grower(const Decision *decision);

#define DECISION_PODS_MAX 64

/* Copies a decision, with no more pods than fit into the given ones: the first of its order and of the
 * kubelet's, and those that played a part. Reorders the original's. */
void decision_excerpt(Decision *decision, Candidate pods[static DECISION_PODS_MAX], Decision *ret);
