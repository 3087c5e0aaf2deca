/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/pinned.h"

#define WRITEBACK_STUCK_USEC USEC_PER_SEC
#define WRITEBACK_PROGRESS_BYTES MIB

int64_t slab_maybe_pinned(int64_t slab_bytes, int64_t cache_bytes) {
        return MAX(slab_bytes - cache_bytes / 4, 0);
}

bool slab_test_is_due(SlabTestInputs *last, const SlabTestInputs *inputs, const Thresholds *thresholds) {
        int64_t scale = pinned_scale(thresholds);

        last->untested_bytes = MIN(last->untested_bytes, inputs->untested_bytes);

        /* The test takes a moment, so it starts early: by one threshold plus a second's growth. */
        if (scale == 0 ||
            inputs->headroom_bytes >= MAX(thresholds->hard, thresholds->soft) + scale + inputs->growth_rate)
                return false;
        if (inputs->untested_bytes - last->untested_bytes >= scale / 4)
                return true;

        /* Closing files releases pinned slab. A new test is worthwhile only once the headroom moves. */
        return inputs->pinned_bytes > 0 && inputs->now - last->now >= SLAB_TEST_LIFE_USEC &&
               llabs(inputs->headroom_bytes - last->headroom_bytes) >= scale / 8;
}

int64_t writeback_update(Writeback *writeback, int64_t dirty_bytes, int64_t writeback_bytes,
                         const Thresholds *thresholds, usec_t now) {
        /* A fifth of the threshold may be dirty. The kernel lets a writer fill a fifth of the headroom, and
         * one that is doing so must not look like a shortage. The share must stay well below the half at
         * which grace periods end, or a victim would be killed only when nothing is really left. */
        int64_t excess = dirty_bytes - pinned_scale(thresholds) / 5;

        if (writeback_bytes == 0 || excess <= 0 || pinned_scale(thresholds) == 0) {
                *writeback = (Writeback){};
                return 0;
        }

        if (writeback->since == 0 || dirty_bytes <= writeback->highest_bytes - WRITEBACK_PROGRESS_BYTES)
                *writeback = (Writeback){ .since = now };
        writeback->highest_bytes = MAX(writeback->highest_bytes, dirty_bytes);
        writeback->is_stuck = now - writeback->since >= WRITEBACK_STUCK_USEC;
        return writeback->is_stuck ? excess : 0;
}

usec_t writeback_next_check(const Writeback *writeback) {
        return writeback->since > 0 && !writeback->is_stuck ? writeback->since + WRITEBACK_STUCK_USEC
                                                            : USEC_INFINITY;
}
