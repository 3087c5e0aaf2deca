/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/reclaim.h"

/* Freed space gets this long to show, and longer while it keeps coming. */
#define SETTLE_USEC (3 * USEC_PER_SEC)
#define PATIENCE_USEC (30 * USEC_PER_SEC)

/* containerd deletes a removed container's layer in its next garbage collection, which may be many seconds
 * away. A layer of unknown size is given this long. */
#define LAYER_SETTLE_USEC (15 * USEC_PER_SEC)

/* Less than the period of the readings, so that it never makes one go unused. */
#define PAUSE_USEC (5 * USEC_PER_SEC)
#define WALK_PAUSE_MAX_USEC (2 * USEC_PER_MINUTE)

#define RATE_WINDOW_USEC USEC_PER_SEC

void reading_update(Reading *reading, Signal signal, const EvictionConfig *config, int64_t capacity,
                    int64_t available, usec_t now) {
        const Gauge gauge = { .available = available, .before = reading->breach };

        if (reading->anchor.time == 0 || now - reading->anchor.time >= RATE_WINDOW_USEC) {
                reading->fall_rate =
                        rate_of(reading->anchor.available - available, now - reading->anchor.time);
                reading->anchor = (RateAnchor){ .time = now, .available = available };
        }

        reading->has_risen = available > reading->situation.gauges[SCOPE_NODE].available;
        reading->situation = (Situation){
                .signal = signal, .now = now, .capacity = capacity, .gauges[SCOPE_NODE] = gauge
        };
        reading->rules = rules_from_config(config, signal, capacity);
        reading->breach = gauge_breach(&gauge, &reading->rules.levels, now);
        reading->shortage = situation_shortage(&reading->situation, &reading->rules);
}

const Reading *readings_worst(const Reading readings[static SIGNAL_COUNT], Pressure pressure) {
        const Reading *worst = NULL;

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (signal_pressure(signal) == pressure &&
                    readings[signal].shortage.kind > (worst ? worst->shortage.kind : SHORTAGE_NONE))
                        worst = &readings[signal];
        return worst;
}

bool readings_show_pressure(const Reading readings[static SIGNAL_COUNT], Pressure pressure) {
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (signal_pressure(signal) == pressure && breach_is_pressure(readings[signal].breach))
                        return true;
        return false;
}

void reclaim_note_container_gc(Reclaim *reclaim, usec_t now) {
        reclaim->freed_at = reclaim->gc_requested_at = now;
        reclaim->awaited = 0;
}

void reclaim_note_victim(Reclaim *reclaim, const Reading *reading, int64_t usage, int64_t in_layers) {
        reclaim_note_container_gc(reclaim, reading->situation.now);

        /* Other pods may be writing, so layers that would hardly help are not waited for. */
        reclaim->awaited = in_layers <= reading->shortage.deficit / 10
                                   ? -1
                                   : reading->situation.gauges[SCOPE_NODE].available + usage - in_layers / 2;
}

void reclaim_measure_again(Reclaim *reclaim) {
        reclaim->last = RECLAIM_MEASURE;
}

static bool is_settling(const Reclaim *reclaim, const ReclaimFacts *facts) {
        bool is_unknown = reclaim->awaited == 0;

        if (reclaim->gc_requested_at > 0 && (is_unknown || facts->available < reclaim->awaited) &&
            facts->now < reclaim->gc_requested_at + (is_unknown ? LAYER_SETTLE_USEC : PATIENCE_USEC))
                return true;
        return reclaim->freed_at > 0 &&
               facts->now < reclaim->freed_at + (facts->has_risen ? PATIENCE_USEC : SETTLE_USEC);
}

static ReclaimStep choose_step(const Reclaim *reclaim, const ReclaimFacts *facts) {
        bool is_overdue =
                facts->kind == SHORTAGE_EXHAUSTION && facts->now >= reclaim->last_at + PATIENCE_USEC;

        if (is_settling(reclaim, facts))
                return RECLAIM_WAIT;

        switch (reclaim->last) {
        case RECLAIM_CONTAINERS:
                return RECLAIM_IMAGES;
        case RECLAIM_IMAGES:
                return facts->removing_images && !is_overdue ? RECLAIM_WAIT : RECLAIM_MEASURE;
        case RECLAIM_MEASURE:
                return facts->measuring         ? RECLAIM_WAIT
                       : facts->has_measurement ? RECLAIM_EVICT
                                                : RECLAIM_MEASURE;
        case RECLAIM_EVICT:
                /* The round before found nobody. */
                if (reclaim->freed_at < reclaim->last_at &&
                    facts->now < reclaim->last_at + MAX(reclaim->pause, PAUSE_USEC))
                        return RECLAIM_REST;
                break;
        case RECLAIM_REST:
        case RECLAIM_WAIT:
                break;
        }
        return RECLAIM_CONTAINERS;
}

ReclaimStep reclaim_next(Reclaim *reclaim, const ReclaimFacts *facts) {
        ReclaimStep step;

        if (facts->pods_releasing)
                reclaim->freed_at = reclaim->gc_requested_at = facts->now;
        /* What was measured before a pod left is too old to evict by. */
        if (facts->kind == SHORTAGE_NONE || (facts->pods_releasing && reclaim->last == RECLAIM_MEASURE))
                reclaim->last = RECLAIM_REST;
        if (facts->kind == SHORTAGE_NONE) {
                reclaim->awaited = 0;
                return RECLAIM_REST;
        }

        step = choose_step(reclaim, facts);
        if (step > RECLAIM_WAIT) {
                reclaim->last = step;
                reclaim->last_at = facts->now;
                reclaim->gc_requested_at = reclaim->awaited = 0;
        }
        return step;
}

usec_t limit_walk_pause(usec_t walk_time) {
        return CLAMP(10 * walk_time, PAUSE_USEC, WALK_PAUSE_MAX_USEC);
}
