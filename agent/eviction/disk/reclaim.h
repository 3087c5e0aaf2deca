/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tracks the disk and PID signals, and plans how to reclaim disk space. No I/O. Times are monotonic. */
#pragma once

#include "eviction/decision.h"
#include "eviction/timeline.h"

/* A signal's last observation and what follows from it. A zeroed one meets no threshold. */
typedef struct SignalStatus {
        SignalObservation observation;
        EvictionRules rules;
        ThresholdsMet met;
        Shortage shortage;
        bool has_risen; /* more is available than at the previous observation */
        RateAnchor anchor;
        /* Per second, between the last two observations that were at least a second apart. */
        int64_t fall_rate;
        Timeline available;
} SignalStatus;

/* Records a new observation. Pass a capacity of 0 for a resource that cannot be read or has no bound. */
void signal_status_update(SignalStatus *status, Signal signal, const EvictionConfig *config,
                          int64_t capacity, int64_t available, usec_t now);

/* Among a node condition's signals, the first with the most urgent shortage, or NULL if none is short. */
const SignalStatus *worst_signal(const SignalStatus statuses[static SIGNAL_COUNT], Pressure pressure);
bool signals_show_pressure(const SignalStatus statuses[static SIGNAL_COUNT], Pressure pressure);

/* A round of reclaim goes through containers, images, measuring and evicting, in that order. */
typedef enum ReclaimStep {
        RECLAIM_IDLE, /* nothing to do until the next periodic check */
        RECLAIM_WAIT, /* a step is still under way; check again soon */
        RECLAIM_CONTAINERS,
        RECLAIM_IMAGES,
        RECLAIM_MEASURE,
        RECLAIM_EVICT,
} ReclaimStep;

/* Zeroed, no round is under way. */
typedef struct Reclaim {
        ReclaimStep last; /* the round's last step; the caller may set RECLAIM_MEASURE to repeat that */
        usec_t last_at;
        usec_t pause;           /* set by the caller, to lengthen the pause after a round without a victim */
        usec_t freed_at;        /* when anything was last being removed; the caller sets it too */
        usec_t gc_requested_at; /* when containers were last being removed; 0 once their space is back */
        /* What will be available once a victim's space is back. 0 if unknown, -1 if it is not worth waiting
         * for. */
        int64_t awaited;
} Reclaim;

typedef struct ReclaimInputs {
        usec_t now;
        ShortageKind kind;
        int64_t available;
        bool has_risen;
        bool pods_releasing, removing_images, measuring, has_measurement;
} ReclaimInputs;

/* Call this after each observation, and carry out the step that it returns. */
ReclaimStep reclaim_next(Reclaim *reclaim, const ReclaimInputs *inputs);

/* Records that pods were told to remove dead containers, whose size is unknown. */
void reclaim_record_container_gc(Reclaim *reclaim, usec_t now);

/* Records that a pod was evicted for this signal. in_layers is the part of its usage that the runtime has to
 * free. */
void reclaim_record_victim(Reclaim *reclaim, const SignalStatus *status, int64_t usage, int64_t in_layers);

/* The pause between two walks of the pods' volumes: ten times the duration of the last walk, but from 5 s to
 * 2 min. */
usec_t volume_walk_pause(usec_t walk_time);
