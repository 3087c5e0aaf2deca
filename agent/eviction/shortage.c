/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/shortage.h"

/* Over less time than this, a rate mostly shows how the kernel batches its charges. */
#define RATE_WINDOW_USEC (10 * USEC_PER_MSEC)

/* The last stretch before a level is covered in one step. */
#define BUDGET_LAST_BYTES MIB
/* What was read as reclaimable may be locked or pinned, so no reading stays true for long. */
#define BUDGET_MAX_BYTES (128 * MIB)

/* The fastest growth that polling allows for. */
#define POLL_ASSUMED_RATE (2 * GIB)
#define POLL_MIN_USEC (10 * USEC_PER_MSEC)
#define POLL_MAX_USEC (5 * USEC_PER_SEC)

/* One slow kill must not make every later projection reach far ahead. */
#define KILL_TIME_MIN (10 * USEC_PER_MSEC)
#define KILL_TIME_MAX (250 * USEC_PER_MSEC)

/* What the kubelet gives any container that it stops. */
#define GRACE_MIN_USEC (2 * USEC_PER_SEC)

const char *const scope_names[] = { "pods", "node", NULL };
const char *const shortage_kind_names[] = { "none", "limit", "squeeze", "soft", "exhaustion", NULL };

Levels signal_levels(const SignalConfig *config, int64_t capacity) {
        Levels levels = {
                .hard = threshold_amount(&config->hard, capacity),
                .soft = threshold_amount(&config->soft, capacity),
                .minimum_reclaim = threshold_amount(&config->minimum_reclaim, capacity),
                .soft_grace = config->soft_grace,
        };

        if (levels.soft_grace == 0) {
                levels.hard = MAX(levels.hard, levels.soft);
                levels.soft = 0;
        }
        return levels;
}

static bool is_met(const Gauge *gauge, const Levels *levels, int64_t threshold, bool was_acted_on) {
        return threshold > 0 && gauge->available < threshold + (was_acted_on ? levels->minimum_reclaim : 0);
}

Breach gauge_breach(const Gauge *gauge, const Levels *levels, usec_t now) {
        Breach breach = { .hard = is_met(gauge, levels, levels->hard, gauge->before.hard) };

        if (is_met(gauge, levels, levels->soft, gauge->before.soft_due)) {
                breach.soft_since = gauge->before.soft_since ?: now;
                breach.soft_due = now - breach.soft_since >= levels->soft_grace;
        }
        return breach;
}

void gauge_update(Gauge *gauge, RateAnchor *anchor, int64_t available, usec_t now) {
        usec_t elapsed = now - anchor->time;

        gauge->available = available;
        if (anchor->time > 0 && elapsed < RATE_WINDOW_USEC)
                return;

        if (anchor->time > 0)
                gauge->fall_rate = rate_of(anchor->available - available - anchor->noise, elapsed);
        *anchor = (RateAnchor){ now, available, anchor->noise };
}

static int64_t lost_within(const Gauge *gauge, usec_t time) {
        return (int64_t) ((double) gauge->fall_rate * (double) time / USEC_PER_SEC);
}

static int64_t exhaustion_level(const Gauge *gauge, const Levels *levels, usec_t kill_time) {
        return levels->hard > 0 ? MAX(levels->hard, lost_within(gauge, kill_time)) : 0;
}

/* Half the threshold is the victim's to use up, less if the rest would not cover a kill twice over. */
static int64_t critical_level(const Gauge *gauge, const Levels *levels, usec_t kill_time) {
        return levels->hard > 0 ? MAX(levels->hard / 2, lost_within(gauge, 2 * kill_time)) : 0;
}

Shortage gauge_shortage(const Gauge *gauge, const Levels *levels, usec_t now, usec_t kill_time) {
        Breach breach = gauge_breach(gauge, levels, now);
        int64_t level = exhaustion_level(gauge, levels, kill_time);
        int64_t headroom = gauge->available - gauge->above_limit;

        if (breach.hard)
                level = MAX(level, levels->hard + levels->minimum_reclaim);
        if (level > 0 && gauge->available < level)
                return (Shortage){
                        .kind = SHORTAGE_EXHAUSTION,
                        .threshold = levels->hard,
                        .deficit = level - headroom,
                        .critical = headroom + gauge->limit_lag < critical_level(gauge, levels, kill_time),
                };
        if (breach.soft_due)
                return (Shortage){
                        .kind = SHORTAGE_SOFT,
                        .threshold = levels->soft,
                        .deficit = levels->soft + levels->minimum_reclaim - headroom,
                };
        return (Shortage){};
}

int64_t gauge_budget(const Gauge *gauge, const Levels *levels, usec_t kill_time) {
        int64_t exhaustion = exhaustion_level(gauge, levels, kill_time);
        int64_t next = gauge->available < exhaustion ? critical_level(gauge, levels, kill_time) : exhaustion;
        int64_t distance;

        if (gauge->available >= levels->soft)
                next = MAX(next, levels->soft);
        if (next == 0)
                return BUDGET_MAX_BYTES;

        distance = gauge->available - next;
        if (distance < 0)
                return BUDGET_LAST_BYTES;

        /* Half the distance: the looks come closer together as the level nears, so the rate and each pod's
         * growth are fresh when they matter. */
        return distance <= BUDGET_LAST_BYTES ? distance + 1 : MIN(distance / 2, BUDGET_MAX_BYTES);
}

usec_t gauge_poll_interval(const Gauge *gauge, const Levels *levels) {
        int64_t distance = gauge->available - levels->hard / 2;
        double seconds = (double) distance / (double) MAX(POLL_ASSUMED_RATE, 2 * gauge->fall_rate);

        if (levels->hard == 0)
                return POLL_MAX_USEC;
        return CLAMP((usec_t) (seconds * USEC_PER_SEC), POLL_MIN_USEC, POLL_MAX_USEC);
}

usec_t kill_time_update(usec_t estimate, usec_t measured) {
        return (estimate + CLAMP(measured, KILL_TIME_MIN, KILL_TIME_MAX)) / 2;
}

usec_t eviction_grace(Signal signal, ShortageKind kind, usec_t own_grace, const EvictionConfig *config) {
        usec_t most = config->max_pod_grace_seconds * USEC_PER_SEC;

        /* Memory is watched closely enough to let the headroom end the grace. */
        if (kind == SHORTAGE_EXHAUSTION && signal == SIGNAL_MEMORY)
                return own_grace;
        if (kind != SHORTAGE_SOFT && kind != SHORTAGE_SQUEEZE)
                return GRACE_MIN_USEC;
        return MAX(most < 0 ? own_grace : MIN(own_grace, most), GRACE_MIN_USEC);
}
