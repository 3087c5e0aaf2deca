/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the fewest pods whose preemption frees enough of several resources at once. */
#pragma once

#include "base/arena.h"

#define VICTIM_RESOURCES_MAX 16

typedef struct ResourceAmounts {
        __int128 of[VICTIM_RESOURCES_MAX];
} ResourceAmounts;

typedef struct VictimCandidate {
        const ResourceAmounts *amounts; /* what the pod requests; none is negative */
        size_t id;                      /* for the caller's use */
        bool chosen;
} VictimCandidate;
typedef ARRAY(VictimCandidate) VictimCandidates;

/* Sets "chosen" in the candidates to preempt. Among equally small sets, it takes the one whose last member
 * comes earliest in the list. The search is bounded: where it would be long, the result is a set from which
 * no victim can be dropped, which need not be the smallest. -ENOSPC if all candidates together are not
 * enough. */
int victims_select(const VictimCandidates *items, const ResourceAmounts *need, size_t n_resources);
