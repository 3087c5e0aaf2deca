/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares an observation with the eviction thresholds: whether a resource is short, how long a victim may
 * take to stop, and how soon to check again. Amounts are in the signal's unit: bytes, inodes or
 * processes. */
#pragma once

#include "config/eviction.h"

/* Where a resource can run out: in the pod tree (the kubepods cgroup) or on the whole node. Only memory has
 * a pod tree scope. */
typedef enum Scope {
        SCOPE_POD_TREE,
        SCOPE_NODE,
        SCOPE_COUNT,
} Scope;
extern const char *const scope_names[];

/* A signal's thresholds as absolute amounts. A threshold of 0 is off. */
typedef struct Thresholds {
        int64_t hard, soft, minimum_reclaim;
        usec_t soft_grace;
} Thresholds;

Thresholds thresholds_from_config(const SignalConfig *config, int64_t capacity);

/* Which thresholds are met. Zeroed, none is. */
typedef struct ThresholdsMet {
        usec_t soft_since; /* monotonic; 0 while the soft threshold is not met */
        bool soft_due;     /* the soft threshold has been met for all of its grace period */
        bool hard;
} ThresholdsMet;

/* One observation of one signal in one scope. */
typedef struct ScopeObservation {
        int64_t available;    /* for memory, this includes what the kernel can reclaim */
        int64_t fall_rate;    /* per second; never negative */
        ThresholdsMet before; /* what the previous observation met */

        /* For a pod tree whose limit is being lowered. "available" is measured to the new limit. */
        int64_t above_limit; /* how far the usage exceeds the new limit */
        int64_t limit_lag;   /* how much higher the limit in the kernel still is */
} ScopeObservation;

/* A threshold that is acted on stays met until the minimum reclaim is free on top of it. */
ThresholdsMet scope_thresholds_met(const ScopeObservation *observed, const Thresholds *thresholds,
                                   usec_t now);

/* Whether the node's pressure condition should be true. A soft threshold counts as soon as it is met, before
 * its grace period is over. */
static inline bool is_under_pressure(ThresholdsMet met) {
        return met.hard || met.soft_since > 0;
}

/* The sample that the next rate is measured from. Zeroed, there is none. */
typedef struct RateAnchor {
        usec_t time;
        int64_t available;
        int64_t noise; /* how much two readings may differ without a real change; set by the owner */
} RateAnchor;

/* A change per second, or 0 for a negative change. */
static inline int64_t rate_of(int64_t change, usec_t elapsed) {
        return change > 0 && elapsed > 0 ? (int64_t) ((double) change * USEC_PER_SEC / (double) elapsed) : 0;
}

/* Records a reading and updates the fall rate. */
void scope_observation_update(ScopeObservation *observed, RateAnchor *anchor, int64_t available, usec_t now);

/* Least urgent first. */
typedef enum ShortageKind {
        SHORTAGE_NONE,
        SHORTAGE_LIMIT,      /* a pod exceeds its own storage limit */
        SHORTAGE_SQUEEZE,    /* see eviction/thrashing.h */
        SHORTAGE_SOFT,       /* a soft threshold has been met for its grace period */
        SHORTAGE_EXHAUSTION, /* a hard threshold is met, or is about to be */
} ShortageKind;
extern const char *const shortage_kind_names[];

typedef struct Shortage {
        ShortageKind kind;
        Scope scope;
        int64_t threshold;
        int64_t deficit; /* how much must be freed to end the shortage */
        /* There is no time to let a victim stop gracefully: too little is left or, in a squeeze, the victim
         * allocates fast. */
        bool critical;
} Shortage;

/* Below, kill_time is how long a kill takes until memory starts to come back. */

/* While more than the hard threshold is available, there is exhaustion only if the resource would run out
 * before a kill could help. The caller sets the result's scope. */
Shortage scope_shortage(const ScopeObservation *observed, const Thresholds *thresholds, usec_t now,
                        usec_t kill_time);

/* How many bytes may be charged before the result of scope_shortage() could change. */
int64_t scope_charge_budget(const ScopeObservation *observed, const Thresholds *thresholds,
                            usec_t kill_time);

/* The most that scope_charge_budget() gives at this distance from a threshold. */
int64_t largest_charge_budget(int64_t distance);

/* How long a sensor that cannot count charges may sleep, if memory may be taken at fastest_rate. */
usec_t scope_poll_interval(const ScopeObservation *observed, const Thresholds *thresholds,
                           int64_t fastest_rate);

#define KILL_TIME_INITIAL (25 * USEC_PER_MSEC)
usec_t kill_time_update(usec_t estimate, usec_t measured);

/* A victim's grace period. own_grace is the pod's terminationGracePeriodSeconds. */
usec_t eviction_grace(Signal signal, const Shortage *shortage, usec_t own_grace,
                      const EvictionConfig *config);
