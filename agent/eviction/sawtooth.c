/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/sawtooth.h"

#include <string.h>

#define FALL_MIN_BYTES (2 * MIB)

/* A fall is overdue after three periods, within these bounds. Slower cycles are more likely a leak and its
 * restarts than a garbage collector. */
#define OVERDUE_MIN_USEC (10 * USEC_PER_SEC)
#define OVERDUE_MAX_USEC (5 * USEC_PER_MINUTE)

static bool is_overdue(const Sawtooth *sawtooth) {
        return sawtooth->n_falls > 0 &&
               sawtooth->since_fall > (sawtooth->n_falls == 1 ? OVERDUE_MAX_USEC
                                                              : CLAMP(3 * sawtooth->period, OVERDUE_MIN_USEC,
                                                                      OVERDUE_MAX_USEC));
}

static void add_fall(Sawtooth *sawtooth, int64_t usage_bytes) {
        memmove(sawtooth->falls + 1, sawtooth->falls, (SAWTOOTH_FALLS - 1) * sizeof(Fall));
        sawtooth->falls[0] = (Fall){ sawtooth->peak_bytes, usage_bytes };
        /* The period shortens slowly, so that a few quick falls do not make a usual one overdue. */
        if (sawtooth->n_falls > 0)
                sawtooth->period = MAX(sawtooth->since_fall, sawtooth->period - sawtooth->period / 4);
        sawtooth->n_falls = MIN(sawtooth->n_falls + 1, SAWTOOTH_FALLS);
        sawtooth->since_fall = 0;
        sawtooth->is_falling = true;
}

bool sawtooth_update(Sawtooth *sawtooth, int64_t usage_bytes, usec_t elapsed) {
        Fall *last = &sawtooth->falls[0];

        sawtooth->since_fall += elapsed;
        if (sawtooth->is_falling) {
                last->to_bytes = MIN(last->to_bytes, usage_bytes);
                sawtooth->is_falling = usage_bytes < last->to_bytes + FALL_MIN_BYTES;
                sawtooth->peak_bytes = usage_bytes;
        } else if (usage_bytes <= sawtooth->peak_bytes - FALL_MIN_BYTES)
                add_fall(sawtooth, usage_bytes);
        else
                sawtooth->peak_bytes = MAX(sawtooth->peak_bytes, usage_bytes);

        if (!is_overdue(sawtooth))
                return true;
        *sawtooth = (Sawtooth){ .peak_bytes = usage_bytes };
        return false;
}

int64_t sawtooth_transient_bytes(const Sawtooth *sawtooth, int64_t usage_bytes) {
        int64_t floor_bytes = usage_bytes, largest = 0, second = 0;

        for (const Fall *fall = sawtooth->falls; fall < sawtooth->falls + sawtooth->n_falls; fall++) {
                int64_t size = fall->from_bytes - fall->to_bytes;

                floor_bytes = MIN(floor_bytes, fall->to_bytes);
                second = MAX(second, MIN(largest, size));
                largest = MAX(largest, size);
        }

        /* A single large fall is no pattern, so the second largest counts. Samples miss the very top and
         * bottom of a fall, so half as much again is allowed. */
        return MIN(usage_bytes - floor_bytes, second + second / 2);
}
