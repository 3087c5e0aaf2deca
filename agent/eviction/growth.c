/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/growth.h"

/* Past growth counts half after this long, or after this much newer growth among all pods. */
#define GROWTH_HALF_USEC USEC_PER_SEC
#define GROWTH_HALF_BYTES (16 * MIB)

/* A series counts as this much growth from its third step on, as long as the next step is not overdue. */
#define SERIES_STEPS 3
#define SERIES_BYTES MIB

/* A smaller rise of a sawtooth is only jitter. */
#define TOOTH_MIN_NOISES 8

static int64_t noise(const Growth *growth) {
        return MAX(growth->noise_bytes, GROWTH_MIN_BYTES);
}

int64_t growth_rise(const Growth *growth, int64_t usage_bytes) {
        int64_t transient_rise =
                sawtooth_transient_bytes(&growth->sawtooth, usage_bytes) - growth->transient_bytes;

        return growth->sampled ? MAX(usage_bytes - growth->usage_bytes - transient_rise, 0) : 0;
}

static bool step_is_overdue(const Growth *growth) {
        return growth->since_step > MAX(3 * growth->step_time, 2 * USEC_PER_SEC);
}

static void count_steps(Growth *growth, int64_t usage_bytes, usec_t elapsed) {
        int64_t change = usage_bytes - growth->step_usage_bytes;

        growth->since_step += elapsed;
        if (growth->sampled && llabs(change) < noise(growth))
                return;

        if (!growth->sampled || change < 0)
                growth->steps = 0;
        else
                growth->steps = step_is_overdue(growth) ? 1 : MIN(growth->steps + 1, SERIES_STEPS);
        growth->step_usage_bytes = usage_bytes;
        growth->step_time = growth->since_step;
        growth->since_step = 0;
}

static double share_kept(usec_t elapsed, int64_t total_rise_bytes) {
        int64_t halvings = MIN(elapsed / GROWTH_HALF_USEC, 62);

        return (double) GROWTH_HALF_USEC / (double) (GROWTH_HALF_USEC + elapsed % GROWTH_HALF_USEC) /
               (double) (INT64_C(1) << halvings) * (double) GROWTH_HALF_BYTES /
               (double) (GROWTH_HALF_BYTES + total_rise_bytes);
}

/* Returns the part of the usage's change that is growth. */
static int64_t update_transient(Growth *growth, int64_t usage_bytes, usec_t elapsed) {
        int64_t before = growth->transient_bytes,
                change = growth->sampled ? usage_bytes - growth->usage_bytes : 0;

        /* What a cgroup has kept for several periods is not transient any more, but is no new growth. */
        if (!growth->is_of_many && !sawtooth_update(&growth->sawtooth, usage_bytes, elapsed)) {
                growth->step_usage_bytes += before;
                before = 0;
        }
        growth->transient_bytes = sawtooth_transient_bytes(&growth->sawtooth, usage_bytes);

        /* The floor jumps when an old fall is forgotten. That shows a leak, but not how fast it is now. */
        return MIN(change - (growth->transient_bytes - before), MAX(change, 0) + 2 * SERIES_BYTES);
}

void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes) {
        int64_t change = update_transient(growth, usage_bytes, elapsed);

        count_steps(growth, usage_bytes - growth->transient_bytes, elapsed);
        growth->bytes =
                MAX((int64_t) ((double) growth->bytes * share_kept(elapsed, total_rise_bytes)) + change, 0);
        growth->rate =
                MAX((int64_t) ((double) growth->rate * share_kept(elapsed, 0) +
                               (double) change * USEC_PER_SEC / (double) (GROWTH_HALF_USEC + elapsed)),
                    0);
        growth->rise = MAX(growth->rise + change, 0);
        growth->usage_bytes = usage_bytes;
        growth->sampled = true;
}

int64_t growth_bytes(const Growth *growth) {
        int64_t bytes = growth->bytes >= noise(growth) ? growth->bytes : 0;

        if (growth->steps == SERIES_STEPS && !step_is_overdue(growth))
                return MAX(bytes, SERIES_BYTES);
        /* A rising sawtooth ranks after any leak, and before a pod that does not move. */
        return growth->transient_bytes >= TOOTH_MIN_NOISES * noise(growth) && !growth->sawtooth.is_falling
                       ? MAX(bytes, GROWTH_MIN_BYTES)
                       : bytes;
}
