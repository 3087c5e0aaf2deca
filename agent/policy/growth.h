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
} Growth;

/* What a new sample adds to the usage, if anything. */
int64_t growth_rise(const Growth *growth, int64_t usage_bytes);

/* Takes in a sample. total_rise_bytes is the sum of growth_rise() over all pods in the same sample. */
void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes);
