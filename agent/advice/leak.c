/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/leak.h"

#include <string.h>

static const usec_t window_lengths[LEAK_SCALES] = { 20 * USEC_PER_SEC, 3 * USEC_PER_MINUTE,
                                                    30 * USEC_PER_MINUTE };

#define FALL_MIN_BYTES (2 * MIB)
#define LEAK_MIN_BYTES (4 * MIB)

/* From one window to the next, a steady leak's rate is within this factor of its mean. */
#define STEADY_FACTOR 3

/* A leak is projected at most this many times as far as it was observed. */
#define PROJECTION_FACTOR 36

static void close_window(LeakScale *scale, usec_t fell_at) {
        if (scale->n_floors == LEAK_WINDOWS)
                memmove(scale->floors, scale->floors + 1, --scale->n_floors * sizeof(Floor));
        scale->floors[scale->n_floors++] = scale->open;
        scale->n_with_fall = fell_at >= scale->opened_at ? MIN(scale->n_with_fall + 1, LEAK_WINDOWS) : 0;
        scale->opened_at = 0;
}

void leak_trend_add(LeakTrend *trend, usec_t now, int64_t usage_bytes) {
        for (size_t i = 0; i < LEAK_SCALES; i++) {
                LeakScale *scale = &trend->scales[i];

                if (scale->opened_at > 0 && now - scale->opened_at >= window_lengths[i])
                        close_window(scale, trend->fell_at);
                if (scale->opened_at == 0 || usage_bytes < scale->open.bytes)
                        scale->open = (Floor){ now, usage_bytes };
                scale->opened_at = scale->opened_at ?: now;
        }

        if (usage_bytes <= trend->peak_bytes - FALL_MIN_BYTES) {
                trend->peak_before_fall_bytes = trend->peak_bytes;
                trend->peak_bytes = 0;
                trend->fell_at = now;
        }
        trend->peak_bytes = MAX(trend->peak_bytes, usage_bytes);
}

static double rate_between(const Floor *from, const Floor *to) {
        return (double) (to->bytes - from->bytes) * USEC_PER_SEC / (double) MAX(to->time - from->time, 1);
}

/* 0 unless the floors rise steadily. */
static double steady_rate(const LeakTrend *trend, const LeakScale *scale) {
        const Floor *first = scale->floors, *last = first + LEAK_WINDOWS - 1;
        double mean = rate_between(first, last);

        if (scale->n_floors < LEAK_WINDOWS || last->bytes - first->bytes < LEAK_MIN_BYTES ||
            scale->open.bytes <= last->bytes)
                return 0;
        /* Windows that are shorter than a garbage collector's cycle see only one rise of its heap. */
        if (scale->n_with_fall < LEAK_WINDOWS && last->bytes <= trend->peak_before_fall_bytes)
                return 0;
        for (const Floor *floor = first; floor < last; floor++)
                if (rate_between(floor, floor + 1) * STEADY_FACTOR < mean ||
                    rate_between(floor, floor + 1) > mean * STEADY_FACTOR)
                        return 0;
        return mean;
}

bool leak_trend_find(const LeakTrend *trend, int64_t room_bytes, Leak *ret) {
        for (const LeakScale *scale = trend->scales; scale < trend->scales + LEAK_SCALES; scale++) {
                usec_t observed = scale->floors[LEAK_WINDOWS - 1].time - scale->floors[0].time;
                double rate = steady_rate(trend, scale);

                if (rate > 0 &&
                    (double) room_bytes / rate * USEC_PER_SEC <= (double) observed * PROJECTION_FACTOR) {
                        *ret = (Leak){ rate, observed,
                                       (usec_t) ((double) MAX(room_bytes, 0) / rate * USEC_PER_SEC) };
                        return true;
                }
        }
        return false;
}
