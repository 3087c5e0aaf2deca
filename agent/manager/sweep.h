/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slow safety net. It compares the runtime and the cgroup tree with the pods that are known, and removes
 * empty stray cgroups. A pod that only the runtime has is taken over if a manifest names it, deleted if its
 * source is known not to want it, and otherwise left running. Sandboxes that came neither from a file nor
 * from a cluster are somebody else's. */
#pragma once

#include "pod/pod.h"

typedef struct Sweep Sweep;

/* on_swept is called after each survey of the runtime that succeeded. */
int sweep_new(PodContext *context, PodList *pods, TimerHandler on_swept, void *userdata, Sweep **ret);
Sweep *sweep_free(Sweep *sweep);

void sweep_now(Sweep *sweep);

/* A pod in the runtime that is left running because its source cannot be asked. */
typedef struct UnknownPod {
        char *name; /* "NAMESPACE/NAME" */
        char *uid;
        bool is_static;
} UnknownPod;
typedef ARRAY(UnknownPod) UnknownPods;

/* As of the last sweep. */
const UnknownPods *sweep_unknown_pods(const Sweep *sweep);

/* Sweeps now, and deletes the unknown pods that came from a cluster. */
void sweep_remove_assigned(Sweep *sweep);
