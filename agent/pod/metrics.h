/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What has happened to pods since the agent started, for the metrics. A zeroed PodMetrics is empty. */
#pragma once

#include <limits.h>

#include "base/histogram.h"
#include "config/eviction.h"

extern const HistogramBounds pod_start_bounds;

/* The start-up times of the pods of one RuntimeClass. */
typedef struct ClassStarts {
        char runtime_class[NAME_MAX + 1]; /* "" for none */
        Histogram durations;
} ClassStarts;

typedef struct PodMetrics {
        int64_t evictions[SIGNAL_STORAGE_LIMIT + 1];
        Histogram starts;
        ARRAY(ClassStarts) starts_by_class;
} PodMetrics;

void pod_metrics_add_start(PodMetrics *metrics, const char *runtime_class, usec_t duration);
void pod_metrics_done(PodMetrics *metrics);
