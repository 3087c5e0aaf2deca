/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API server's recent answers, by a digest of the question, so that no token is kept. A zeroed cache is
 * empty. */
#pragma once

#include "base/json.h"

#define REVIEW_CACHE_ENTRIES_MAX 128U

typedef struct CachedReview {
        Digest question;
        json_t *answer;
        bool is_favourable;
        usec_t until; /* monotonic */
} CachedReview;
typedef ARRAY(CachedReview) ReviewCache;

/* NULL if there is none that is still good. */
const json_t *review_cache_find(const ReviewCache *cache, const Digest *question, usec_t now);

/* Takes a reference. When it is full, refusals go first, so that guessing does not push out those who are
 * let in. */
void review_cache_add(ReviewCache *cache, const CachedReview *review, usec_t now);

void review_cache_done(ReviewCache *cache);
