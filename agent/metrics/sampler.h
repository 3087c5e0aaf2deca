/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes snapshots on request, on a helper thread and one at a time. Requests that arrive meanwhile share the
 * next snapshot. A request for no details may get a snapshot with details from the last few seconds. */
#pragma once

#include "metrics/snapshot.h"

typedef struct Sampler Sampler;
typedef struct SampleRequest SampleRequest;

/* The snapshot is NULL when out of memory. The request has been freed by the time of the call. */
typedef void (*SampleHandler)(void *userdata, const Snapshot *snapshot);

/* NULL when out of memory. */
Sampler *sampler_new(const NodeView *view);
/* All requests must have been answered or cancelled. */
Sampler *sampler_free(Sampler *sampler);

/* NULL when out of memory. */
SampleRequest *sampler_request(Sampler *sampler, unsigned details, SampleHandler handler, void *userdata);

/* A Callback, whose userdata is the SampleRequest. */
void sample_request_cancel(void *userdata);
