/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/pinned.h"

#define WRITEBACK_PATIENCE_USEC USEC_PER_SEC
#define WRITEBACK_PROGRESS_BYTES MIB

int64_t slab_in_doubt(int64_t slab_bytes, int64_t cache_bytes) {
        return MAX(slab_bytes - cache_bytes / 4, 0);
}

bool slab_test_is_due(SlabFacts *last, const SlabFacts *facts, const Levels *levels) {
        int64_t scale = pinned_scale(levels);

        last->doubtful_bytes = MIN(last->doubtful_bytes, facts->doubtful_bytes);

        /* The test takes a moment, so it starts a threshold and a second's growth ahead. */
        if (scale == 0 ||
            facts->headroom_bytes >= MAX(levels->hard, levels->soft) + scale + facts->growth_rate)
                return false;
        if (facts->doubtful_bytes - last->doubtful_bytes >= scale / 4)
                return true;

        /* Files get closed. That matters only once the headroom moves. */
        return facts->pinned_bytes > 0 && facts->now - last->now >= SLAB_TEST_LIFE_USEC &&
               llabs(facts->headroom_bytes - last->headroom_bytes) >= scale / 8;
}

int64_t writeback_update(Writeback *writeback, int64_t dirty_bytes, int64_t writeback_bytes,
                         const Levels *levels, usec_t now) {
        /* Half of the threshold may be dirty. The kernel lets a writer fill a fifth of the headroom, and one
         * that is doing so must not look like a shortage. */
        int64_t excess = dirty_bytes - pinned_scale(levels) / 2;

        if (writeback_bytes == 0 || excess <= 0 || pinned_scale(levels) == 0) {
                *writeback = (Writeback){};
                return 0;
        }

        if (writeback->since == 0 || dirty_bytes <= writeback->highest_bytes - WRITEBACK_PROGRESS_BYTES)
                *writeback = (Writeback){ .since = now };
        writeback->highest_bytes = MAX(writeback->highest_bytes, dirty_bytes);
        writeback->is_stuck = now - writeback->since >= WRITEBACK_PATIENCE_USEC;
        return writeback->is_stuck ? excess : 0;
}

usec_t writeback_next_look(const Writeback *writeback) {
        return writeback->since > 0 && !writeback->is_stuck ? writeback->since + WRITEBACK_PATIENCE_USEC
                                                            : USEC_INFINITY;
}
