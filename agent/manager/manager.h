/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The set of pods on the node. The manager adopts the pods that an earlier agent left, has the two sources
 * add and delete pods (source.h), and keeps the pod cgroup tree and the evictor in step with the
 * configuration and the runtime. Everyone else sees the pods through read-only views. */
#pragma once

#include "csi/manager.h"
#include "eviction/disk/context.h"
#include "eviction/memory/evictor.h"
#include "pod/metrics.h"
#include "resource/manager.h"

typedef struct PodManager PodManager;

/* The parts of the agent that a pod's steps call. */
typedef struct PodDependencies {
        Node *node;
        Runtime *runtime;
        CgroupTree *tree;
        Evictor *evictor;
        ResourceManager *resources;
        CsiManager *csi;
} PodDependencies;

/* on_status_change is called when a pod came or went, or its status may have changed. The dependencies must
 * outlive the manager. */
int pod_manager_new(const PodDependencies *dependencies, Callback on_status_change, void *userdata,
                    PodManager **ret);
/* Leaves the pods running. Free the manager before its sources. */
PodManager *pod_manager_free(PodManager *manager);

/* Adopts the pods that have a record. Both sources must have been created. */
int pod_manager_adopt_records(PodManager *manager);

const NodeView *pod_manager_view(const PodManager *manager);
const PodMetrics *pod_manager_metrics(const PodManager *manager);
/* Why the evictor is not running, or NULL. */
const char *pod_manager_eviction_problem(const PodManager *manager);

/* Whether a sandbox or a container is being started. If keelet exited now, that start would be aborted,
 * which fails a pod that may not restart. */
bool pod_manager_is_starting_pods(const PodManager *manager);

/* Each of these tells the manager of a change in one of its dependencies. */
void pod_manager_config_changed(PodManager *manager);
void pod_manager_address_changed(PodManager *manager);
void pod_manager_pressure_changed(PodManager *manager);
void pod_manager_runtime_changed(PodManager *manager);
void pod_manager_tree_ready(PodManager *manager);
void pod_manager_evictor_changed(PodManager *manager);
void pod_manager_resources_changed(PodManager *manager);
void pod_manager_csi_changed(PodManager *manager);
/* See CsiHandlers.find_secret. */
int pod_manager_find_secret(const PodManager *manager, const char *pod_uid, const char *name,
                            const DataObject **ret, Error *error);

/* How disk eviction acts on the manager's pods. */
extern const PodActions pod_manager_actions;
