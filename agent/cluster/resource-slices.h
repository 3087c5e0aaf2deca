/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deletes this node's ResourceSlices of each DRA driver that has not been registered for 30 s, so that no
 * pod is scheduled here for its devices. */
#pragma once

#include "cluster/context.h"

typedef struct SliceCleaner {
        ClusterContext *cluster;
        Timer timer;
        ApiRetry retry;
        usec_t last_departure; /* when any driver last unregistered, or else when keelet started */
        usec_t due;            /* when to list the slices next (monotonic); USEC_INFINITY for never */
} SliceCleaner;

int slice_cleaner_init(SliceCleaner *slices, ClusterContext *cluster);
void slice_cleaner_done(SliceCleaner *slices);
/* Call it when a driver may have come or gone. */
void slice_cleaner_check_soon(SliceCleaner *slices);
