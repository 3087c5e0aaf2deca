/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/review-cache.h"

const json_t *review_cache_find(const ReviewCache *cache, const Digest *question, usec_t now) {
        FOREACH_ITEM(entry, *cache)
                if (now < entry->until && streq(entry->question.hex, question->hex))
                        return entry->answer;
        return NULL;
}

static bool is_worth_less(const CachedReview *a, const CachedReview *b) {
        return a->is_favourable != b->is_favourable ? b->is_favourable : a->until < b->until;
}

static CachedReview *find_room(ReviewCache *cache, const CachedReview *review, usec_t now) {
        CachedReview *least = cache->items;

        FOREACH_ITEM(entry, *cache) {
                if (now >= entry->until || streq(entry->question.hex, review->question.hex))
                        return entry;
                least = is_worth_less(entry, least) ? entry : least;
        }
        if (cache->count < REVIEW_CACHE_ENTRIES_MAX)
                return ARRAY_APPEND(*cache);
        return is_worth_less(review, least) ? NULL : least;
}

void review_cache_add(ReviewCache *cache, const CachedReview *review, usec_t now) {
        CachedReview *entry = isempty(review->question.hex) ? NULL : find_room(cache, review, now);

        if (!entry)
                return;
        json_decref(entry->answer);
        *entry = *review;
        json_incref(entry->answer);
}

void review_cache_done(ReviewCache *cache) {
        FOREACH_ITEM(entry, *cache)
                json_decref(entry->answer);
        free(cache->items);
        *cache = (ReviewCache){};
}
