/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who is evicted first when memory is short. Nothing here allocates. */
#pragma once

#include "base/clock.h"

/* The net rise in a pod's unreclaimable memory. It fades with time and with the growth that came after
 * it, so it counts only while it continues. A zeroed Growth has had no sample. */
typedef struct Growth {
        bool sampled;
        int64_t usage_bytes; /* at the last sample */
        int64_t bytes;
} Growth;

/* What a new sample adds to a pod's usage, if anything. */
int64_t growth_rise(const Growth *growth, int64_t usage_bytes);

/* Takes in a sample. total_rise_bytes is the sum of growth_rise() over all pods in the same sample. */
void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes);

typedef struct Candidate {
        uint64_t id; /* the caller's; also settles ties, higher first */
        int64_t priority;
        int64_t request_bytes; /* with overhead */
        int64_t usage_bytes;   /* unreclaimable */
        int64_t growth_bytes;
        bool growing; /* set by ranking_sort(): it has a real share in the growth of all pods */
} Candidate;

/* In the order in which they are compared. */
typedef enum RankKey {
        RANK_KEY_EXEMPT,
        RANK_KEY_REQUEST,
        RANK_KEY_PRIORITY,
        RANK_KEY_GROWTH,
        RANK_KEY_EXCESS,
        RANK_KEY_AGE,
} RankKey;

bool candidate_is_exempt(const Candidate *candidate);

/* First to go first; exempt pods come last. */
void ranking_sort(Candidate *candidates, size_t count);

/* The first key on which two sorted candidates differ. */
RankKey ranking_deciding_key(const Candidate *a, const Candidate *b);

/* One word for programs, and a phrase that completes "it goes before the next pod because". */
const char *rank_key_name(RankKey key);
const char *rank_key_reason(RankKey key);

/* The candidate that grows most, exempt or not, or NULL if none grows. */
const Candidate *ranking_grower(const Candidate *candidates, size_t count);

/* How many of the sorted candidates must go to free this much. All that may, if that is not enough. */
size_t ranking_victims(const Candidate *candidates, size_t count, int64_t needed_bytes);
