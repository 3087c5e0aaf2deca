/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The net rise in a cgroup's unreclaimable memory. It fades with time and with the growth that came after
 * it, so it counts only while it continues. */
#pragma once

#include "base/clock.h"

/* Zeroed, it has had no sample. */
typedef struct Growth {
        bool sampled;
        int64_t usage_bytes; /* at the last sample */
        int64_t bytes;
        int64_t rate; /* bytes a second, averaged over about the last second; never negative */
        int64_t rise; /* net, since the owner last set it to 0; never negative */

        /* A slow leak fades faster than it adds up, and shows as a series of steps instead. */
        unsigned steps;
        int64_t step_usage_bytes; /* at the last one */
        usec_t step_time, since_step;
} Growth;

/* What a new sample adds to the usage, if anything. */
int64_t growth_rise(const Growth *growth, int64_t usage_bytes);

/* Takes in a sample. total_rise_bytes is the sum of growth_rise() over all pods in the same sample. */
void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes);

/* What it is ranked by. */
int64_t growth_bytes(const Growth *growth);
