/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes snapshots when asked, off the event loop and one at a time. Those who ask meanwhile share the next.
 */
#pragma once

#include "metrics/snapshot.h"

typedef struct Sampler Sampler;
typedef struct SampleRequest SampleRequest;

/* The snapshot is NULL if there was no memory for it. The wish is gone. */
typedef void (*SampleHandler)(void *userdata, const Snapshot *snapshot);

/* NULL when out of memory. */
Sampler *sampler_new(const NodeView *view);
/* All wishes must have been met or cancelled. */
Sampler *sampler_free(Sampler *sampler);

/* NULL when out of memory. */
SampleRequest *sampler_ask(Sampler *sampler, unsigned details, SampleHandler handler, void *userdata);

/* A TimerHandler, whose userdata is the wish. */
void sample_request_cancel(void *userdata);
