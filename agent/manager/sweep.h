/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sweep runs every five minutes, and when the runtime or a source becomes ready. It compares the runtime
 * and the cgroup tree with the manager's pods, and removes empty cgroups of no pod. A pod that only the
 * runtime has is adopted if a manifest names it, deleted if its source is known not to want it, and
 * otherwise left running. Sandboxes that came from no file, URL or cluster are left alone. */
#pragma once

#include "manager/source.h"

typedef struct Sweep Sweep;

/* For the manager. NULL when out of memory. */
Sweep *sweep_new(PodManager *manager);
Sweep *sweep_free(Sweep *sweep);

/* Sweeps on the loop's next turn. */
void pod_manager_sweep(PodManager *manager);
/* Likewise, and no pod takes a step in the runtime until that sweep is over. */
void pod_manager_sweep_first(PodManager *manager);
/* Like pod_manager_sweep(). If the node is not in a cluster, that sweep also deletes the UnknownPods that an
 * API server had assigned. */
void pod_manager_sweep_assigned(PodManager *manager);

/* orphan_cpusets_sync() for the containers that the last sweep found. */
const char *pod_manager_sync_orphan_cpusets(const PodManager *manager);

/* A pod in the runtime that is left running because its source cannot be asked. */
typedef struct UnknownPod {
        char *name; /* "NAMESPACE/NAME" */
        char *uid;
        bool is_static;
} UnknownPod;
typedef ARRAY(UnknownPod) UnknownPods;

/* As of the last sweep. */
const UnknownPods *pod_manager_unknown_pods(const PodManager *manager);
