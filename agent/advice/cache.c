/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/cache.h"

int64_t cache_needed_bytes(const MemoryUse *use, const MemoryUse *before, double distinct_share,
                           int64_t most_bytes) {
        /* A mapped page becomes active only once reclaim has looked at it. */
        int64_t in_use = MAX(use->active_cache_bytes, use->mapped_cache_bytes);
        int64_t distinct =
                (int64_t) ((double) (use->refaulted_bytes - before->refaulted_bytes) * distinct_share);
        int64_t activated = use->activated_bytes - before->activated_bytes;

        /* The kernel activates a refaulted page if a cache of up to twice the size would have kept it. */
        if (distinct_share <= 0)
                return in_use + CLAMP(activated, 0, use->cache_bytes);
        if (distinct_share > DISTINCT_SHARE_MAX || distinct > most_bytes)
                return in_use;

        /* The count may be a few percent off, and too little does more harm than too much. */
        distinct += distinct / 32;

        /* The pages that come back, and those that never had to. Whatever their sum, the cache was too
         * small. */
        return MAX(distinct + MAX(use->active_cache_bytes - activated, 0),
                   in_use + MIN(distinct, in_use / 8));
}
