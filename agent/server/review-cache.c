/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/review-cache.h"

const json_t *review_cache_find(const ReviewCache *cache, const Digest *key, usec_t now) {
        FOREACH_ITEM(entry, *cache)
                if (now < entry->until && streq(entry->key.hex, key->hex))
                        return entry->status;
        return NULL;
}

static bool is_worth_less(const CachedReview *a, const CachedReview *b) {
        return a->is_granted != b->is_granted ? b->is_granted : a->until < b->until;
}

static CachedReview *find_entry_to_use(ReviewCache *cache, const CachedReview *review, usec_t now) {
        CachedReview *least = cache->items;

        FOREACH_ITEM(entry, *cache) {
                if (now >= entry->until || streq(entry->key.hex, review->key.hex))
                        return entry;
                least = is_worth_less(entry, least) ? entry : least;
        }
        if (cache->count < REVIEW_CACHE_ENTRIES_MAX)
                return ARRAY_APPEND(*cache);
        return is_worth_less(review, least) ? NULL : least;
}

void review_cache_add(ReviewCache *cache, const CachedReview *review, usec_t now) {
        CachedReview *entry = isempty(review->key.hex) ? NULL : find_entry_to_use(cache, review, now);

        if (!entry)
                return;
        json_decref(entry->status);
        *entry = *review;
        json_incref(entry->status);
}

void review_cache_done(ReviewCache *cache) {
        FOREACH_ITEM(entry, *cache)
                json_decref(entry->status);
        free(cache->items);
        *cache = (ReviewCache){};
}
