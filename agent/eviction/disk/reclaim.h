/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From readings of disks and process ids to what is done about them, one step at a time. Times are
 * monotonic. */
#pragma once

#include "eviction/decision.h"

/* A signal's last reading. Zeroed, it has none, and meets no threshold. */
typedef struct Reading {
        Situation situation;
        Rules rules;
        Breach breach;
        Shortage shortage;
        bool has_risen; /* since the reading before */
        RateAnchor anchor;
        int64_t fall_rate; /* a second, between the last two readings that were seconds apart */
} Reading;

/* A capacity of 0 stands for what cannot be read, or has no bound. */
void reading_update(Reading *reading, Signal signal, const EvictionConfig *config, int64_t capacity,
                    int64_t available, usec_t now);

/* Among a pressure's signals, the first with the most urgent shortage, or NULL if none is short. */
const Reading *readings_worst(const Reading readings[static SIGNAL_COUNT], Pressure pressure);
bool readings_show_pressure(const Reading readings[static SIGNAL_COUNT], Pressure pressure);

/* A round against a shortage of disk takes the last four in their order. */
typedef enum ReclaimStep {
        RECLAIM_REST, /* until the next periodic reading */
        RECLAIM_WAIT, /* and read again soon */
        RECLAIM_CONTAINERS,
        RECLAIM_IMAGES,
        RECLAIM_MEASURE,
        RECLAIM_EVICT,
} ReclaimStep;

/* Zeroed, no round is under way. */
typedef struct Reclaim {
        ReclaimStep last; /* of the round */
        usec_t last_at;
        usec_t pause; /* after a round that found nobody, if that is to be longer than usual; the caller's */
        usec_t freed_at;        /* when something was last being removed; the caller sets it, too */
        usec_t gc_requested_at; /* likewise, for containers alone; 0 once their space is accounted for */
        int64_t awaited; /* what will be available once a victim's space is back; 0 if unknown, -1 for no
                            matter */
} Reclaim;

typedef struct ReclaimFacts {
        usec_t now;
        ShortageKind kind;
        int64_t available;
        bool has_risen;
        bool pods_releasing, removing_images, measuring, has_measurement;
} ReclaimFacts;

/* Call it with each reading, and carry out the step. */
ReclaimStep reclaim_next(Reclaim *reclaim, const ReclaimFacts *facts);

/* Pods were told to give up containers of unknown size. */
void reclaim_note_container_gc(Reclaim *reclaim, usec_t now);

/* A pod was evicted for this reading. Of its usage, in_layers is the runtime's to free. */
void reclaim_note_victim(Reclaim *reclaim, const Reading *reading, int64_t usage, int64_t in_layers);

/* How long after a walk of the pods' volumes the next may begin. */
usec_t limit_walk_pause(usec_t walk_time);

/* For when a measurement was not enough to choose a victim by. The next follows without a pause. */
void reclaim_measure_again(Reclaim *reclaim);
