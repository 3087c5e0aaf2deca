/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slow safety net. It compares the runtime and the cgroup tree with the pods that are known: pods
 * that are not get adopted so that they can be deleted, and empty stray cgroups are removed. Sandboxes that
 * came neither from a file nor from this node's cluster are somebody else's. */
#pragma once

#include "pod/pod.h"

typedef struct Sweep Sweep;

/* on_swept is called after each survey of the runtime that succeeded. */
int sweep_new(PodContext *context, PodList *pods, TimerHandler on_swept, void *userdata, Sweep **ret);
Sweep *sweep_free(Sweep *sweep);

void sweep_now(Sweep *sweep);
