/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deletes the ResourceSlices of DRA drivers that are gone, so that no pod is scheduled here for their
 * devices. */
#pragma once

#include "cluster/context.h"

typedef struct SliceCleaner {
        ClusterContext *cluster;
        Timer timer;
        ApiRetry retry;
        usec_t last_departure; /* the last time that a driver was seen to go */
        usec_t due;
} SliceCleaner;

int slice_cleaner_init(SliceCleaner *slices, ClusterContext *cluster);
void slice_cleaner_done(SliceCleaner *slices);
/* Call it when a driver may have come or gone. */
void slices_check_soon(SliceCleaner *slices);
