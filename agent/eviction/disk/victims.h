/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a decision on a finished scan, evicts its victims, and records why. */
#pragma once

#include "eviction/disk/context.h"
#include "eviction/disk/usage-scan.h"

typedef struct EvictionRequest {
        const HousekeeperContext *context;
        const DiskUsageScan *scan;
        const SignalStatus *status; /* the signal that is short; NULL to enforce the pods' storage limits */
        bool separate_imagefs;      /* images have a file system of their own */
} EvictionRequest;

typedef struct EvictionResult {
        const PodDiskUsage *evicted; /* the usage of an evicted pod; NULL if none was evicted */
        bool is_deferred;            /* usage is growing, and only a second scan can tell whose */
        int64_t unresolved_id; /* the id of a new record of a shortage that no eviction can end, or 0 */
} EvictionResult;

/* A decision without a victim is recorded only if its shortage is more urgent than *reported, which is then
 * raised. */
EvictionResult victims_evict(const EvictionRequest *request, ShortageKind *reported);
