/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who is evicted first. Nothing here allocates. */
#pragma once

#include "api/pod/spec.h"
#include "eviction/thrashing.h"

typedef struct Candidate {
        int64_t id; /* the caller's; also settles ties, higher first */
        int64_t priority;
        int64_t request; /* with overhead */
        int64_t usage;   /* in the signal's unit; of memory, what cannot be reclaimed */

        /* For memory only. */
        int64_t growth_bytes, charged_bytes;
        int64_t working_set_bytes, kubelet_request_bytes; /* as the kubelet reckons them */
        Thrashing thrashing;

        int64_t growth_rate; /* of its usage, a second */
        int64_t rise;        /* of its usage, since the shortage began */
        int64_t limit;       /* that its usage cannot pass; 0 for none */
        int64_t retained;    /* the part of its usage that may outlast it */

        bool growing; /* set by ranking_sort(): it has a real share in the growth of all pods */

        /* Set by decide(). */
        bool suffering, victim;
        bool needed; /* to end the shortage; for disks and process ids, only the first such pod is a victim
                      */
        bool spared; /* its turn came, but evicting it would not help */
} Candidate;

/* What usage means, and which keys apply. */
typedef enum Order {
        ORDER_EXHAUSTION,
        ORDER_SQUEEZE, /* page cache counts */
        ORDER_KUBELET,
        ORDER_DISK,
        ORDER_INODES,
        ORDER_PIDS,
} Order;

/* In the order in which they are compared. */
typedef enum RankKey {
        RANK_KEY_EXEMPT,
        RANK_KEY_REQUEST,
        RANK_KEY_PRIORITY,
        RANK_KEY_GROWTH,
        RANK_KEY_EXCESS,
        RANK_KEY_AGE,
} RankKey;

/* A Candidate's priority: the pod's own, raised for one that is exempt for another reason. */
int64_t pod_eviction_priority(const PodSpec *spec, bool in_cluster);

/* The request that the kubelet ranks by, quirks included. */
int64_t pod_kubelet_request(const PodSpec *spec, const char *resource);

bool candidate_is_exempt(const Candidate *candidate);

/* First to go first; exempt pods come last. */
void ranking_sort(Candidate *candidates, size_t count, Order order);

/* The first key on which two sorted candidates differ. */
RankKey ranking_deciding_key(const Candidate *a, const Candidate *b, Order order);

/* One word for programs, and a phrase that completes "it goes before the next pod because". */
const char *rank_key_name(RankKey key);
const char *rank_key_reason(RankKey key, Order order);

/* The candidate that grows most, exempt or not, or NULL if none grows. */
const Candidate *ranking_grower(const Candidate *candidates, size_t count);
