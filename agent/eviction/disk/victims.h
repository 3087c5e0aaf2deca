/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides on a census, evicts, and records why. */
#pragma once

#include "eviction/disk/context.h"
#include "eviction/disk/reclaim.h"
#include "eviction/disk/usage-scan.h"

typedef struct Occasion {
        const DiskUsageScan *scan;
        const Reading *reading; /* the shortage; NULL for the pods' own limits */
        bool separate;          /* images have a file system of their own */
} Occasion;

typedef struct Outcome {
        const PodDiskUsage *evicted; /* of a pod that was; may be NULL */
        bool is_deferred;            /* something grows, and only another census can tell what */
        int64_t unmet_id; /* of the record that was made of a shortage that no eviction can end, or 0 */
} Outcome;

/* A decision without a victim is recorded only if its shortage is more urgent than *told, which is then
 * raised. */
Outcome victims_evict(const HousekeeperContext *context, const Occasion *occasion, ShortageKind *told);

/* Cuts the grace of every evicted pod down to that of a hard threshold. */
void victims_shorten_grace(const HousekeeperContext *context, Signal signal);
