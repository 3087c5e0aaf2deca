/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recent results of TokenReviews and SubjectAccessReviews. The key is a digest of the request, so that no
 * token is kept. A zeroed cache is empty. */
#pragma once

#include "base/json.h"

#define REVIEW_CACHE_ENTRIES_MAX 128U

typedef struct CachedReview {
        Digest key;
        json_t *status;
        bool is_granted;
        usec_t until; /* monotonic */
} CachedReview;
typedef ARRAY(CachedReview) ReviewCache;

/* The review's status, or NULL if it is not cached or has expired. */
const json_t *review_cache_find(const ReviewCache *cache, const Digest *key, usec_t now);

/* Takes a reference to the status. A full cache drops denials first, so that a client that guesses tokens
 * cannot push out the users who are allowed. */
void review_cache_add(ReviewCache *cache, const CachedReview *review, usec_t now);

void review_cache_done(ReviewCache *cache);
