/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Exponential back-off: a delay that doubles with each failure. A zeroed Backoff has seen no failure. */
#pragma once

#include "base/clock.h"

typedef struct Backoff {
        usec_t delay; /* the current delay */
        usec_t until; /* when the delay ends, in monotonic time */
} Backoff;

static inline void backoff_extend(Backoff *backoff, usec_t from, usec_t first, usec_t limit) {
        backoff->delay = CLAMP(2 * backoff->delay, first, limit);
        backoff->until = from + backoff->delay;
}

/* Like backoff_extend() from now, but up to a quarter longer at random, so that nodes which failed together
 * do not retry together. Returns the new "until". */
static inline usec_t backoff_extend_jittered(Backoff *backoff, usec_t first, usec_t limit) {
        backoff_extend(backoff, clock_monotonic(), first, limit);
        backoff->until += backoff->delay * arc4random_uniform(256) / 1024;
        return backoff->until;
}
