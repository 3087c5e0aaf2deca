/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/reclaim.h"

/* Freed space gets this long to show, and longer while it keeps coming. */
#define SETTLE_USEC (3 * USEC_PER_SEC)
#define RELEASE_TIMEOUT_USEC (30 * USEC_PER_SEC)

/* containerd deletes a removed container's layer in its next garbage collection, which may be many seconds
 * away. A layer of unknown size is given this long. */
#define LAYER_SETTLE_USEC (15 * USEC_PER_SEC)

/* Shorter than the housekeeper's interval, so that the pause never skips a check. */
#define PAUSE_USEC (5 * USEC_PER_SEC)
#define WALK_PAUSE_MAX_USEC (2 * USEC_PER_MINUTE)

#define RATE_WINDOW_USEC USEC_PER_SEC

void signal_status_update(SignalStatus *status, Signal signal, const EvictionConfig *config,
                          int64_t capacity, int64_t available, usec_t now) {
        const ScopeObservation observed = { .available = available, .before = status->met };

        if (status->anchor.time == 0 || now - status->anchor.time >= RATE_WINDOW_USEC) {
                status->fall_rate = rate_of(status->anchor.available - available, now - status->anchor.time);
                status->anchor = (RateAnchor){ .time = now, .available = available };
        }

        timeline_set(&status->available, now, available);
        status->has_risen = available > status->observation.by_scope[SCOPE_NODE].available;
        status->observation = (SignalObservation){
                .signal = signal, .now = now, .capacity = capacity, .by_scope[SCOPE_NODE] = observed
        };
        status->rules = eviction_rules_from_config(config, signal, capacity);
        status->met = scope_thresholds_met(&observed, &status->rules.thresholds, now);
        status->shortage = observation_shortage(&status->observation, &status->rules);
}

const SignalStatus *worst_signal(const SignalStatus statuses[static SIGNAL_COUNT], Pressure pressure) {
        const SignalStatus *worst = NULL;

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (signal_pressure(signal) == pressure &&
                    statuses[signal].shortage.kind > (worst ? worst->shortage.kind : SHORTAGE_NONE))
                        worst = &statuses[signal];
        return worst;
}

bool signals_show_pressure(const SignalStatus statuses[static SIGNAL_COUNT], Pressure pressure) {
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (signal_pressure(signal) == pressure && is_under_pressure(statuses[signal].met))
                        return true;
        return false;
}

void reclaim_record_container_gc(Reclaim *reclaim, usec_t now) {
        reclaim->freed_at = reclaim->gc_requested_at = now;
        reclaim->awaited = 0;
}

void reclaim_record_victim(Reclaim *reclaim, const SignalStatus *status, int64_t usage, int64_t in_layers) {
        reclaim_record_container_gc(reclaim, status->observation.now);

        /* Other pods may be writing, so layers that would hardly help are not waited for. */
        reclaim->awaited =
                in_layers <= status->shortage.deficit / 10
                        ? -1
                        : status->observation.by_scope[SCOPE_NODE].available + usage - in_layers / 2;
}

static bool is_settling(const Reclaim *reclaim, const ReclaimInputs *inputs) {
        bool is_unknown = reclaim->awaited == 0;

        if (reclaim->gc_requested_at > 0 && (is_unknown || inputs->available < reclaim->awaited) &&
            inputs->now < reclaim->gc_requested_at + (is_unknown ? LAYER_SETTLE_USEC : RELEASE_TIMEOUT_USEC))
                return true;
        return reclaim->freed_at > 0 &&
               inputs->now < reclaim->freed_at + (inputs->has_risen ? RELEASE_TIMEOUT_USEC : SETTLE_USEC);
}

static ReclaimStep choose_step(const Reclaim *reclaim, const ReclaimInputs *inputs) {
        bool is_overdue = inputs->kind == SHORTAGE_EXHAUSTION &&
                          inputs->now >= reclaim->last_at + RELEASE_TIMEOUT_USEC;

        if (is_settling(reclaim, inputs))
                return RECLAIM_WAIT;

        switch (reclaim->last) {
        case RECLAIM_CONTAINERS:
                return RECLAIM_IMAGES;
        case RECLAIM_IMAGES:
                return inputs->removing_images && !is_overdue ? RECLAIM_WAIT : RECLAIM_MEASURE;
        case RECLAIM_MEASURE:
                return inputs->measuring         ? RECLAIM_WAIT
                       : inputs->has_measurement ? RECLAIM_EVICT
                                                 : RECLAIM_MEASURE;
        case RECLAIM_EVICT:
                /* The previous round found no victim. */
                if (reclaim->freed_at < reclaim->last_at &&
                    inputs->now < reclaim->last_at + MAX(reclaim->pause, PAUSE_USEC))
                        return RECLAIM_IDLE;
                break;
        case RECLAIM_IDLE:
        case RECLAIM_WAIT:
                break;
        }
        return RECLAIM_CONTAINERS;
}

ReclaimStep reclaim_next(Reclaim *reclaim, const ReclaimInputs *inputs) {
        ReclaimStep step;

        if (inputs->pods_releasing)
                reclaim->freed_at = reclaim->gc_requested_at = inputs->now;
        /* What was measured before a pod left is too old to evict by. */
        if (inputs->kind == SHORTAGE_NONE || (inputs->pods_releasing && reclaim->last == RECLAIM_MEASURE))
                reclaim->last = RECLAIM_IDLE;
        if (inputs->kind == SHORTAGE_NONE) {
                reclaim->awaited = 0;
                return RECLAIM_IDLE;
        }

        step = choose_step(reclaim, inputs);
        if (step > RECLAIM_WAIT) {
                reclaim->last = step;
                reclaim->last_at = inputs->now;
                reclaim->gc_requested_at = reclaim->awaited = 0;
        }
        return step;
}

usec_t volume_walk_pause(usec_t walk_time) {
        return CLAMP(10 * walk_time, PAUSE_USEC, WALK_PAUSE_MAX_USEC);
}
