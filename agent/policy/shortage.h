/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When memory is short, how long a victim may take, and how soon to look again. */
#pragma once

#include "base/clock.h"

/* What can run out. */
typedef enum Scope {
        SCOPE_POD_TREE,
        SCOPE_NODE,
        SCOPE_COUNT,
} Scope;
extern const char *const scope_names[];

typedef struct Headroom {
        int64_t available_bytes; /* to the hard limit, counting what the kernel can reclaim as free */
        int64_t threshold_bytes; /* 0 turns eviction off */
        int64_t fall_rate;       /* bytes a second; never negative */

        /* The sample that the next rate is measured from. */
        usec_t anchor_time;
        int64_t anchor_bytes;
} Headroom;

void headroom_update(Headroom *headroom, int64_t available_bytes, usec_t now);

/* Below, kill_time is how long a kill takes until memory starts to come back. */

/* How much must be freed; 0 if there is no shortage. Above the threshold there is one only if the hard
 * limit would be reached before a kill could help. */
int64_t headroom_deficit(const Headroom *headroom, usec_t kill_time);

/* Whether there is no room left for a victim to stop by itself. */
bool headroom_is_critical(const Headroom *headroom, usec_t kill_time);

/* How many bytes may be charged before the answers above could change. */
int64_t headroom_budget(const Headroom *headroom, usec_t kill_time);

/* For a sensor that cannot count charges: how long it may sleep. */
usec_t headroom_poll_interval(const Headroom *headroom);

#define KILL_TIME_INITIAL (25 * USEC_PER_MSEC)
usec_t kill_time_update(usec_t estimate, usec_t measured);
