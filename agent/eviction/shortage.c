/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/shortage.h"

/* Over less time than this, a rate mostly shows how the kernel batches its charges. */
#define RATE_WINDOW_USEC (10 * USEC_PER_MSEC)

/* Within this distance of a threshold, one budget spans all of it. */
#define BUDGET_LAST_BYTES MIB
/* What was read as reclaimable may be locked or pinned, so no reading stays true for long. The largest
 * budget is this amount, or on a big machine this share of the distance to the threshold. */
#define BUDGET_MAX_BYTES (128 * MIB)
#define BUDGET_MAX_DIVISOR 16

#define POLL_MIN_USEC (10 * USEC_PER_MSEC)
#define POLL_MAX_USEC (5 * USEC_PER_SEC)

/* One slow kill must not make every later projection reach far ahead. */
#define KILL_TIME_MIN (10 * USEC_PER_MSEC)
#define KILL_TIME_MAX (250 * USEC_PER_MSEC)

/* What the kubelet gives any container that it stops. */
#define GRACE_MIN_USEC (2 * USEC_PER_SEC)

const char *const scope_names[] = { "pods", "node", NULL };
const char *const shortage_kind_names[] = { "none", "limit", "squeeze", "soft", "exhaustion", NULL };

Thresholds thresholds_from_config(const SignalConfig *config, int64_t capacity) {
        Thresholds thresholds = {
                .hard = threshold_amount(&config->hard, capacity),
                .soft = threshold_amount(&config->soft, capacity),
                .minimum_reclaim = threshold_amount(&config->minimum_reclaim, capacity),
                .soft_grace = config->soft_grace,
        };

        if (thresholds.soft_grace == 0) {
                thresholds.hard = MAX(thresholds.hard, thresholds.soft);
                thresholds.soft = 0;
        }
        return thresholds;
}

static bool is_met(const ScopeObservation *observed, const Thresholds *thresholds, int64_t threshold,
                   bool was_acted_on) {
        return threshold > 0 &&
               observed->available < threshold + (was_acted_on ? thresholds->minimum_reclaim : 0);
}

ThresholdsMet scope_thresholds_met(const ScopeObservation *observed, const Thresholds *thresholds,
                                   usec_t now) {
        ThresholdsMet met = { .hard = is_met(observed, thresholds, thresholds->hard,
                                             observed->before.hard) };

        if (is_met(observed, thresholds, thresholds->soft, observed->before.soft_due)) {
                met.soft_since = observed->before.soft_since ?: now;
                met.soft_due = now - met.soft_since >= thresholds->soft_grace;
        }
        return met;
}

void scope_observation_update(ScopeObservation *observed, RateAnchor *anchor, int64_t available,
                              usec_t now) {
        usec_t elapsed = now - anchor->time;

        observed->available = available;
        if (anchor->time > 0 && elapsed < RATE_WINDOW_USEC)
                return;

        if (anchor->time > 0)
                observed->fall_rate = rate_of(anchor->available - available - anchor->noise, elapsed);
        *anchor = (RateAnchor){ now, available, anchor->noise };
}

static int64_t lost_within(const ScopeObservation *observed, usec_t time) {
        return (int64_t) ((double) observed->fall_rate * (double) time / USEC_PER_SEC);
}

static int64_t exhaustion_level(const ScopeObservation *observed, const Thresholds *thresholds,
                                usec_t kill_time) {
        return thresholds->hard > 0 ? MAX(thresholds->hard, lost_within(observed, kill_time)) : 0;
}

/* A victim may use up half the hard threshold, or less if the rest would not last twice the kill time. */
static int64_t critical_level(const ScopeObservation *observed, const Thresholds *thresholds,
                              usec_t kill_time) {
        return thresholds->hard > 0 ? MAX(thresholds->hard / 2, lost_within(observed, 2 * kill_time)) : 0;
}

Shortage scope_shortage(const ScopeObservation *observed, const Thresholds *thresholds, usec_t now,
                        usec_t kill_time) {
        ThresholdsMet met = scope_thresholds_met(observed, thresholds, now);
        int64_t level = exhaustion_level(observed, thresholds, kill_time);
        int64_t headroom = observed->available - observed->above_limit;

        if (met.hard)
                level = MAX(level, thresholds->hard + thresholds->minimum_reclaim);
        if (level > 0 && observed->available < level)
                return (Shortage){
                        .kind = SHORTAGE_EXHAUSTION,
                        .threshold = thresholds->hard,
                        .deficit = level - headroom,
                        .critical = headroom + observed->limit_lag <
                                    critical_level(observed, thresholds, kill_time),
                };
        if (met.soft_due)
                return (Shortage){
                        .kind = SHORTAGE_SOFT,
                        .threshold = thresholds->soft,
                        .deficit = thresholds->soft + thresholds->minimum_reclaim - headroom,
                };
        return (Shortage){};
}

int64_t largest_charge_budget(int64_t distance) {
        return MAX(BUDGET_MAX_BYTES, distance / BUDGET_MAX_DIVISOR);
}

int64_t scope_charge_budget(const ScopeObservation *observed, const Thresholds *thresholds,
                            usec_t kill_time) {
        int64_t exhaustion = exhaustion_level(observed, thresholds, kill_time);
        int64_t next = observed->available < exhaustion ? critical_level(observed, thresholds, kill_time)
                                                        : exhaustion;
        int64_t distance;

        if (observed->available >= thresholds->soft)
                next = MAX(next, thresholds->soft);
        if (next == 0)
                return BUDGET_MAX_BYTES;

        distance = observed->available - next;
        if (distance < 0)
                return BUDGET_LAST_BYTES;

        /* Half the distance, so that the checks come closer together as the threshold nears. The rate and
         * each pod's growth are then fresh when they matter. */
        return distance <= BUDGET_LAST_BYTES ? distance + 1
                                             : MIN(distance / 2, largest_charge_budget(distance));
}

usec_t scope_poll_interval(const ScopeObservation *observed, const Thresholds *thresholds,
                           int64_t fastest_rate) {
        int64_t distance = observed->available - thresholds->hard / 2;
        double seconds = (double) distance / (double) MAX(fastest_rate, 2 * observed->fall_rate);

        if (thresholds->hard == 0)
                return POLL_MAX_USEC;
        return CLAMP((usec_t) (seconds * USEC_PER_SEC), POLL_MIN_USEC, POLL_MAX_USEC);
}

usec_t kill_time_update(usec_t estimate, usec_t measured) {
        return (estimate + CLAMP(measured, KILL_TIME_MIN, KILL_TIME_MAX)) / 2;
}

usec_t eviction_grace(Signal signal, const Shortage *shortage, usec_t own_grace,
                      const EvictionConfig *config) {
        usec_t most = config->max_pod_grace_seconds * USEC_PER_SEC;
        ShortageKind kind = shortage->kind;

        /* The victim of a critical squeeze is growing fast, at the cost of other pods' working sets. */
        if (kind == SHORTAGE_SQUEEZE && shortage->critical)
                return 0;
        /* Memory is watched closely enough to cut the grace period short when it becomes critical. */
        if (kind == SHORTAGE_EXHAUSTION && signal == SIGNAL_MEMORY)
                return own_grace;
        if (kind != SHORTAGE_SOFT && kind != SHORTAGE_SQUEEZE)
                return GRACE_MIN_USEC;
        return MAX(most < 0 ? own_grace : MIN(own_grace, most), GRACE_MIN_USEC);
}
