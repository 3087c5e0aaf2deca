/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A delay that doubles with each failure. A zeroed Backoff is fresh. */
#pragma once

#include "base/clock.h"

typedef struct Backoff {
        usec_t delay; /* the last one given */
        usec_t until; /* monotonic */
} Backoff;

static inline void backoff_extend(Backoff *backoff, usec_t from, usec_t first, usec_t limit) {
        backoff->delay = CLAMP(2 * backoff->delay, first, limit);
        backoff->until = from + backoff->delay;
}
