/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What has happened to pods since the agent started, for the metrics. A zeroed Tally is empty. */
#pragma once

#include "base/histogram.h"
#include "model/eviction-config.h"

extern const HistogramBounds pod_start_bounds;

typedef struct ClassStarts {
        char *runtime_class; /* "" for none */
        Histogram durations;
} ClassStarts;

typedef struct Tally {
        int64_t evictions[SIGNAL_STORAGE_LIMIT + 1];
        Histogram starts;
        ARRAY(ClassStarts) starts_by_class;
} Tally;

void tally_add_start(Tally *tally, const char *runtime_class, usec_t duration);
void tally_done(Tally *tally);
