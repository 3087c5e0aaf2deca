/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures the disk or PID usage of the pods that could be evicted. Pods may come and go during a scan. */
#pragma once

#include "base/work.h"
#include "eviction/disk/pod-usage.h"
#include "eviction/disk/reclaim.h"
#include "pod-state/view.h"

typedef enum ScanKind {
        SCAN_TASKS,
        SCAN_DISK,
        SCAN_LIMITS, /* only what a storage limit applies to */
} ScanKind;

typedef struct ScannedPod {
        PodDiskUsage usage;
        PodSpec *spec;

        /* Set by usage_scan_set_growth(). */
        int64_t growth_rates[SIGNAL_COUNT], rises[SIGNAL_COUNT];

        /* Private. */
        usec_t start_time;
        bool lacks_layers;                      /* the runtime did not report the size of every layer */
        bool was_cut_short;                     /* a walk reached its deadline */
        const char **log_paths, **volume_paths; /* NULL for a path that is not walked */
        const char **run_ids;                   /* NULL for a container whose layer is not measured */
} ScannedPod;

typedef struct DiskUsageScan {
        ARRAY(ScannedPod) entries; /* oldest pod first */
        bool is_complete;          /* false if the runtime's layer sizes were too old */
        bool has_growth;           /* usage_scan_set_growth() had an earlier scan to compare with */
        usec_t walk_time;
        usec_t began_at; /* realtime */

        /* Set by usage_scan_set_growth(). */
        usec_t read_at;
        int64_t available[SIGNAL_COUNT], host_growth_rates[SIGNAL_COUNT];

        /* Private. */
        const NodeView *view;
        ScanKind kind;
        Arena arena;
        bool wants_layers;
        usec_t fresh_since;
        Callback on_done;
        void *userdata;
        GrpcCall *call;
        Work *work;
} DiskUsageScan;

/* Lists the pods to measure. A SCAN_TASKS scan is complete on return. NULL when out of memory. */
DiskUsageScan *usage_scan_new(const NodeView *view, ScanKind kind);
DiskUsageScan *usage_scan_free(DiskUsageScan *scan);
DEFINE_CLEANUP(DiskUsageScan *, usage_scan_free)

/* Asks the runtime for the sizes of the writable layers, and then walks logs and volumes on a helper thread.
 * If the runtime measured a layer before fresh_since (realtime; 0 accepts any time), the scan ends
 * incomplete. on_done may free the scan. */
int usage_scan_start(DiskUsageScan *scan, usec_t fresh_since, Callback on_done, void *userdata);

/* Computes the growth of the pods and the host since the previous scan of the same shortage, which may be
 * NULL. The signals must be as recent as the scan. */
void usage_scan_set_growth(DiskUsageScan *scan, const DiskUsageScan *previous,
                           const SignalStatus statuses[static SIGNAL_COUNT], bool separate_imagefs);

static inline bool usage_scan_is_running(const DiskUsageScan *scan) {
        return scan && (scan->call || scan->work);
}

/* The entry's pod, or NULL if that has gone or started anew since the scan began. */
const PodView *usage_scan_find(const DiskUsageScan *scan, const ScannedPod *entry);
/* Like usage_scan_find(), but also NULL if the pod can no longer be evicted. */
const PodView *usage_scan_pod(const DiskUsageScan *scan, const ScannedPod *entry);
