/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/shortage.h"

/* Over less time than this, a rate mostly shows how the kernel batches its charges. */
#define RATE_WINDOW_USEC (10 * USEC_PER_MSEC)

#define BUDGET_MIN_BYTES MIB
/* Page cache that gets locked stops being reclaimable with no new charge, so no reading stays true for long.
 */
#define BUDGET_MAX_BYTES (128 * MIB)

/* The fastest growth that polling allows for. */
#define POLL_ASSUMED_RATE (2 * GIB)
#define POLL_MIN_USEC (10 * USEC_PER_MSEC)
#define POLL_MAX_USEC (5 * USEC_PER_SEC)

/* One slow kill must not make every later projection reach far ahead. */
#define KILL_TIME_MIN (10 * USEC_PER_MSEC)
#define KILL_TIME_MAX (250 * USEC_PER_MSEC)

const char *const scope_names[] = { "pods", "node", NULL };

void headroom_update(Headroom *headroom, int64_t available_bytes, usec_t now) {
        usec_t elapsed = now - headroom->anchor_time;

        headroom->available_bytes = available_bytes;
        if (headroom->anchor_time > 0 && elapsed < RATE_WINDOW_USEC)
                return;

        if (headroom->anchor_time > 0)
                headroom->fall_rate = (int64_t) ((double) MAX(headroom->anchor_bytes - available_bytes, 0) *
                                                 USEC_PER_SEC / (double) elapsed);
        headroom->anchor_time = now;
        headroom->anchor_bytes = available_bytes;
}

static int64_t lost_within(const Headroom *headroom, usec_t time) {
        return (int64_t) ((double) headroom->fall_rate * (double) time / USEC_PER_SEC);
}

static int64_t shortage_level(const Headroom *headroom, usec_t kill_time) {
        return MAX(headroom->threshold_bytes, lost_within(headroom, kill_time));
}

/* Half the threshold is the victim's to use up, less if the rest would not cover a kill twice over. */
static int64_t critical_level(const Headroom *headroom, usec_t kill_time) {
        return MAX(headroom->threshold_bytes / 2, lost_within(headroom, 2 * kill_time));
}

int64_t headroom_deficit(const Headroom *headroom, usec_t kill_time) {
        if (headroom->threshold_bytes == 0)
                return 0;
        return MAX(shortage_level(headroom, kill_time) - headroom->available_bytes, 0);
}

bool headroom_is_critical(const Headroom *headroom, usec_t kill_time) {
        return headroom_deficit(headroom, kill_time) > 0 &&
               headroom->available_bytes < critical_level(headroom, kill_time);
}

int64_t headroom_budget(const Headroom *headroom, usec_t kill_time) {
        bool is_short = headroom_deficit(headroom, kill_time) > 0;
        int64_t next_level =
                is_short ? critical_level(headroom, kill_time) : shortage_level(headroom, kill_time);

        /* Half the distance: the looks come closer together as the level nears, so the rate and each pod's
         * growth are fresh when they matter. */
        return CLAMP((headroom->available_bytes - next_level) / 2, BUDGET_MIN_BYTES, BUDGET_MAX_BYTES);
}

usec_t headroom_poll_interval(const Headroom *headroom) {
        int64_t distance = headroom->available_bytes - headroom->threshold_bytes / 2;
        double seconds = (double) distance / (double) MAX(POLL_ASSUMED_RATE, 2 * headroom->fall_rate);

        return CLAMP((usec_t) (seconds * USEC_PER_SEC), POLL_MIN_USEC, POLL_MAX_USEC);
}

usec_t kill_time_update(usec_t estimate, usec_t measured) {
        return (estimate + CLAMP(measured, KILL_TIME_MIN, KILL_TIME_MAX)) / 2;
}
