/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ranks pods for eviction. Nothing here allocates. */
#pragma once

#include "api/pod/spec.h"
#include "eviction/thrashing.h"

/* A pod as the ranking sees it. */
typedef struct Candidate {
        int64_t id; /* higher for a newer pod, which is evicted first in a tie */
        int64_t priority;
        int64_t request; /* with overhead */
        int64_t usage;   /* in the signal's unit; for memory, the unreclaimable and the swapped bytes */

        /* For memory only. */
        int64_t growth_bytes, charged_bytes;
        int64_t working_set_bytes, kubelet_request_bytes; /* as the kubelet computes them */
        Thrashing thrashing;
        usec_t steady; /* for how long the usage has not moved */

        int64_t growth_rate; /* of the usage, per second */
        int64_t rise;        /* of the usage, since the shortage began */
        int64_t limit;       /* the usage cannot exceed this; 0 for none */
        int64_t retained;    /* the part of the usage that may outlast the pod */
        int64_t swapped;     /* the part of the usage that is in swap, and so frees no memory */

        bool growing; /* set by ranking_sort(): the pod's growth is significant beside the fastest pod's */

        /* Set by decide(). */
        bool squeezed, victim;
        /* The pod must go to end the shortage. For disks and PIDs, only the first such pod is a victim. */
        bool needed;
        bool spared; /* the pod ranked high enough, but evicting it would not help */
} Candidate;

/* Selects which usage is compared, and which keys apply. */
typedef enum RankOrder {
        ORDER_EXHAUSTION,
        ORDER_SQUEEZE, /* page cache counts */
        ORDER_KUBELET,
        ORDER_DISK,
        ORDER_INODES,
        ORDER_PIDS,
} RankOrder;

/* In the order in which they are compared. */
typedef enum RankKey {
        RANK_KEY_EXEMPT,
        RANK_KEY_REQUEST,
        RANK_KEY_PRIORITY,
        RANK_KEY_GROWTH,
        RANK_KEY_EXCESS,
        RANK_KEY_AGE,
} RankKey;

/* A Candidate's priority: the pod's own. In a cluster, a static pod without a priority gets
 * PRIORITY_SYSTEM_CRITICAL, which exempts it from eviction. */
int64_t pod_eviction_priority(const PodSpec *spec, bool in_cluster);

/* The request that the kubelet ranks by. If the pod has any pod-level request or limit, the containers'
 * requests are ignored. Overhead is added only to a request that is not 0. */
int64_t pod_kubelet_request(const PodSpec *spec, const char *resource);

bool candidate_is_exempt(const Candidate *candidate);

/* Sorts the pod to evict first to the front. Exempt pods come last. */
void ranking_sort(Candidate *candidates, size_t count, RankOrder order);

/* The first key on which two sorted candidates differ. */
RankKey ranking_deciding_key(const Candidate *a, const Candidate *b, RankOrder order);

/* A key's name in JSON, and a phrase that completes "it goes before the next pod because". */
const char *rank_key_name(RankKey key);
const char *rank_key_reason(RankKey key, RankOrder order);

/* The candidate that grows fastest, exempt or not, or NULL if none is marked as growing. Call ranking_sort()
 * first, which sets that mark. */
const Candidate *ranking_fastest_growing(const Candidate *candidates, size_t count);
