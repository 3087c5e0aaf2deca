/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A Prometheus histogram of durations, with cumulative buckets. Zeroed, it is empty. Allocates nothing. */
#pragma once

#include "base/clock.h"

#define HISTOGRAM_BUCKETS 12

/* The upper bound of each bucket, ascending. */
typedef usec_t HistogramBounds[HISTOGRAM_BUCKETS];

/* For operations that take from milliseconds to minutes. Common alerts compare with 10 s and 60 s, so both
 * are bounds. */
extern const HistogramBounds operation_bounds;

typedef struct Histogram {
        int64_t at_most[HISTOGRAM_BUCKETS], count;
        usec_t sum;
} Histogram;

static inline void histogram_add(Histogram *histogram, const HistogramBounds bounds, usec_t duration) {
        for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
                histogram->at_most[i] += duration <= bounds[i];
        histogram->count++;
        histogram->sum += duration;
}
