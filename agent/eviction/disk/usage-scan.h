/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures the footprints of the pods that could be evicted. Pods may come and go meanwhile. */
#pragma once

#include "base/work.h"
#include "eviction/disk/pod-usage.h"
#include "eviction/disk/reclaim.h"
#include "pod-state/view.h"

typedef enum ScanKind {
        SCAN_TASKS,
        SCAN_DISK,
        SCAN_LIMITS, /* only what some limit applies to */
} ScanKind;

typedef struct ScannedPod {
        PodDiskUsage usage;
        PodSpec *spec;

        /* Set by usage_scan_follow(). */
        int64_t growth_rates[SIGNAL_COUNT], rises[SIGNAL_COUNT];

        /* Private. */
        usec_t start_time;
        bool lacks_layers,
                was_cut_short; /* the runtime did not size them all; a walk reached its deadline */
        const char **log_paths, **volume_paths; /* NULL for what is not walked */
        const char **run_ids;                   /* likewise, for a layer that is not asked about */
} ScannedPod;

typedef struct DiskUsageScan {
        ARRAY(ScannedPod) entries; /* oldest pod first */
        bool is_complete;          /* false if it gave up for the runtime's figures being too old */
        bool has_growth;           /* usage_scan_follow() had an earlier one to compare it with */
        usec_t walk_time;
        usec_t began_at; /* realtime */

        /* Set by usage_scan_follow(). */
        usec_t read_at;
        int64_t available[SIGNAL_COUNT], host_growth_rates[SIGNAL_COUNT];

        /* Private. */
        const NodeView *view;
        ScanKind kind;
        Arena arena;
        bool wants_layers;
        usec_t fresh_since;
        TimerHandler on_done;
        void *userdata;
        GrpcCall *call;
        Work *work;
        atomic_bool cancelled;
} DiskUsageScan;

/* Takes note of the pods. One of tasks is complete at once. NULL when out of memory. */
DiskUsageScan *usage_scan_new(const NodeView *view, ScanKind kind);
DiskUsageScan *usage_scan_free(DiskUsageScan *scan);
DEFINE_CLEANUP(DiskUsageScan *, usage_scan_free)

/* Writable layers are as the runtime last measured them. If that was before fresh_since (realtime; 0 for any
 * time), nothing is walked. on_done may free the census. */
int usage_scan_start(DiskUsageScan *scan, usec_t fresh_since, TimerHandler on_done, void *userdata);

/* Works out the growth of the pods and the host since the previous census of the same shortage, which may be
 * NULL. The readings must be as recent as the census. */
void usage_scan_follow(DiskUsageScan *scan, const DiskUsageScan *previous,
                       const Reading readings[static SIGNAL_COUNT], bool separate);

static inline bool usage_scan_is_running(const DiskUsageScan *scan) {
        return scan && (scan->call || scan->work);
}

/* NULL if it has gone or begun anew since. */
const PodView *usage_scan_find(const DiskUsageScan *scan, const ScannedPod *entry);
/* Likewise, and if it can no longer be evicted. */
const PodView *usage_scan_pod(const DiskUsageScan *scan, const ScannedPod *entry);
