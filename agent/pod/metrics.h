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

/* What a pod's steps are for. */
typedef enum WorkerOperation {
        WORKER_CREATE,
        WORKER_SYNC,
        WORKER_KILL,
        WORKER_OPERATION_COUNT,
} WorkerOperation;

typedef enum CgroupOperation {
        CGROUP_CREATE,
        CGROUP_UPDATE,
        CGROUP_DESTROY,
        CGROUP_OPERATION_COUNT,
} CgroupOperation;

/* How long it took to set up the volumes of one plugin: those that failed, or the others. */
typedef struct VolumeMountStats {
        const char *plugin; /* a static string; see VolumeKind */
        bool failed;
        Histogram durations;
} VolumeMountStats;

/* The results of one probe of one container. */
typedef struct ProbeStats {
        int64_t n_failed, n_unknown;
        Histogram successes;
} ProbeStats;

/* All histograms but those of starts have operation_bounds. */
typedef struct PodMetrics {
        int64_t evictions[SIGNAL_STORAGE_LIMIT + 1];
        Histogram starts;
        ARRAY(ClassStarts) starts_by_class;
        Histogram work[WORKER_OPERATION_COUNT], cgroup_jobs[CGROUP_OPERATION_COUNT];
        Histogram listings, listing_intervals; /* of the runtime, by the sweep */
        ARRAY(VolumeMountStats) mounts;
} PodMetrics;

void pod_metrics_add_start(PodMetrics *metrics, const char *runtime_class, usec_t duration);
void pod_metrics_add_mount(PodMetrics *metrics, const char *plugin, bool failed, usec_t duration);
void pod_metrics_done(PodMetrics *metrics);
