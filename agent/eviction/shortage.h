/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When a resource is short, how long a victim may take, and how soon to look again. Amounts are in the
 * signal's own unit: bytes, inodes or processes. */
#pragma once

#include "config/eviction.h"

/* What can run out. Only memory has the first. */
typedef enum Scope {
        SCOPE_POD_TREE,
        SCOPE_NODE,
        SCOPE_COUNT,
} Scope;
extern const char *const scope_names[];

/* A signal's settings as amounts. A threshold of 0 is off. */
typedef struct Levels {
        int64_t hard, soft, minimum_reclaim;
        usec_t soft_grace;
} Levels;

Levels signal_levels(const SignalConfig *config, int64_t capacity);

/* Which thresholds are met. Zeroed, none is. */
typedef struct Breach {
        usec_t soft_since; /* monotonic; 0 while the soft threshold is not met */
        bool soft_due;     /* and it has been for all of its grace period */
        bool hard;
} Breach;

/* One reading of one scope. */
typedef struct Gauge {
        int64_t available; /* to the hard limit; for memory, what the kernel can reclaim counts */
        int64_t fall_rate; /* a second; never negative */
        Breach before;     /* gauge_breach() of the reading before */

        /* For a pod tree that is getting a lower limit. "available" is measured to that one. */
        int64_t above_limit; /* how far the usage exceeds it */
        int64_t limit_lag;   /* how much higher the limit in the kernel still is */
} Gauge;

/* A threshold that is acted on stays met until the minimum reclaim is free on top of it. */
Breach gauge_breach(const Gauge *gauge, const Levels *levels, usec_t now);

/* Whether the node's condition should hold, which it does from the start of a soft grace period. */
static inline bool breach_is_pressure(Breach breach) {
        return breach.hard || breach.soft_since > 0;
}

/* The sample that the next rate is measured from. Zeroed, there is none. */
typedef struct RateAnchor {
        usec_t time;
        int64_t available;
        int64_t noise; /* by how much two readings may differ with no change; the owner's to set */
} RateAnchor;

/* A second's part of a change, and 0 for a fall. */
static inline int64_t rate_of(int64_t change, usec_t elapsed) {
        return change > 0 && elapsed > 0 ? (int64_t) ((double) change * USEC_PER_SEC / (double) elapsed) : 0;
}

/* Takes in a reading and brings the rate up to date. */
void gauge_update(Gauge *gauge, RateAnchor *anchor, int64_t available, usec_t now);

/* Least urgent first. */
typedef enum ShortageKind {
        SHORTAGE_NONE,
        SHORTAGE_LIMIT,
        SHORTAGE_SQUEEZE,
        SHORTAGE_SOFT,
        SHORTAGE_EXHAUSTION,
} ShortageKind;
extern const char *const shortage_kind_names[];

typedef struct Shortage {
        ShortageKind kind;
        Scope scope;
        int64_t threshold;
        int64_t deficit; /* how much must be freed */
        bool critical;   /* there is no room left for a victim to stop by itself */
} Shortage;

/* Below, kill_time is how long a kill takes until memory starts to come back. */

/* Above the hard threshold there is exhaustion only if the hard limit would be reached before a kill could
 * help. The scope is the caller's to set. */
Shortage gauge_shortage(const Gauge *gauge, const Levels *levels, usec_t now, usec_t kill_time);

/* How many bytes may be charged before that answer could change. */
int64_t gauge_budget(const Gauge *gauge, const Levels *levels, usec_t kill_time);

/* For a sensor that cannot count charges: how long it may sleep. */
usec_t gauge_poll_interval(const Gauge *gauge, const Levels *levels);

#define KILL_TIME_INITIAL (25 * USEC_PER_MSEC)
usec_t kill_time_update(usec_t estimate, usec_t measured);

/* The most that a victim is given to stop by itself. */
usec_t eviction_grace(Signal signal, ShortageKind kind, usec_t own_grace, const EvictionConfig *config);
