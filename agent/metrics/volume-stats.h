/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet_volume_stats_* metrics: how full the mounted volumes of PersistentVolumeClaims are, read for
 * each request. A file system may never answer, so each is read by a thread that nobody waits for. A volume
 * that does not answer in time is left out, and is not read again until it has answered. A CSI volume has
 * the figures that its driver gave last. */
#pragma once

#include "csi/table.h"
#include "metrics/exposition.h"
#include "pod-state/view.h"

typedef struct VolumeStats VolumeStats;
typedef struct VolumeStatsRequest VolumeStatsRequest;

/* Gets the two pointers that were given with the request. */
typedef void (*VolumeStatsHandler)(void *userdata, const void *context);

/* NULL when out of memory. */
VolumeStats *volume_stats_new(const NodeView *view, const CsiTable *csi);
/* All requests must have been answered or cancelled. */
VolumeStats *volume_stats_free(VolumeStats *stats);

/* Calls the handler from the event loop, after freeing the request. Reading takes at most two seconds, and
 * requests that arrive meanwhile share the next reading. NULL when out of memory. */
VolumeStatsRequest *volume_stats_request(VolumeStats *stats, VolumeStatsHandler handler, void *userdata,
                                         const void *context);
/* A Callback, whose userdata is the VolumeStatsRequest. */
void volume_stats_request_cancel(void *userdata);

/* For a request's handler. No figures are kept for later requests. */
void expose_volume_stats(Exposition *exposition, const VolumeStats *stats);
