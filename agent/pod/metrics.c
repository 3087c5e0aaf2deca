/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/metrics.h"

/* The pods of any further RuntimeClasses count only in the total. */
#define CLASSES_MAX 32U

const HistogramBounds pod_start_bounds = { 250000,   500000,   1000000,  2000000,  3000000,   5000000,
                                           10000000, 20000000, 30000000, 60000000, 120000000, 600000000 };

static ClassStarts *find_class(PodMetrics *metrics, const char *name) {
        ClassStarts *added;

        FOREACH_ITEM(class, metrics->starts_by_class)
                if (streq(class->runtime_class, name))
                        return class;

        added = metrics->starts_by_class.count < CLASSES_MAX ? ARRAY_APPEND(metrics->starts_by_class) : NULL;
        if (added)
                (void) TEXT_FORMAT(added->runtime_class, "%s", name);
        return added;
}

void pod_metrics_add_start(PodMetrics *metrics, const char *runtime_class, usec_t duration) {
        ClassStarts *class = find_class(metrics, strempty(runtime_class));

        histogram_add(&metrics->starts, pod_start_bounds, duration);
        if (class)
                histogram_add(&class->durations, pod_start_bounds, duration);
}

static VolumeMountStats *find_mounts(PodMetrics *metrics, const char *plugin, bool failed) {
        VolumeMountStats *added;

        FOREACH_ITEM(mounts, metrics->mounts)
                if (streq(mounts->plugin, plugin) && mounts->failed == failed)
                        return mounts;

        added = ARRAY_APPEND(metrics->mounts);
        if (added)
                *added = (VolumeMountStats){ plugin, failed };
        return added;
}

void pod_metrics_add_mount(PodMetrics *metrics, const char *plugin, bool failed, usec_t duration) {
        VolumeMountStats *mounts = find_mounts(metrics, plugin, failed);

        if (mounts)
                histogram_add(&mounts->durations, operation_bounds, duration);
}

void pod_metrics_done(PodMetrics *metrics) {
        free(metrics->starts_by_class.items);
        free(metrics->mounts.items);
}
