/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slow safety net. It compares the runtime and the cgroup tree with the pods that are known, and removes
 * empty stray cgroups. A pod that only the runtime has is taken over if a manifest names it, deleted if its
 * source is known not to want it, and otherwise left running. Sandboxes that came neither from a file nor
 * from a cluster are somebody else's. */
#pragma once

#include "manager/source.h"

typedef struct Sweep Sweep;

/* For the manager. on_swept gets the manager, after each sweep that could list the runtime's pods. */
int sweep_new(PodManager *manager, TimerHandler on_swept, Sweep **ret);
Sweep *sweep_free(Sweep *sweep);

/* Sweeps on the loop's next turn. */
void pod_manager_sweep(PodManager *manager);
/* Likewise, and no pod takes a step in the runtime until that sweep is over. */
void pod_manager_sweep_first(PodManager *manager);
/* Sweeps, and deletes the unknown pods that came from a cluster, if this node is in none. */
void pod_manager_sweep_assigned(PodManager *manager);

/* A pod in the runtime that is left running because its source cannot be asked. */
typedef struct UnknownPod {
        char *name; /* "NAMESPACE/NAME" */
        char *uid;
        bool is_static;
} UnknownPod;
typedef ARRAY(UnknownPod) UnknownPods;

/* As of the last sweep. */
const UnknownPods *pod_manager_unknown_pods(const PodManager *manager);
