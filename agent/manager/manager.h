/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All pods on the node: admits those that are wanted, deletes those that are not, and keeps the pod tree and
 * the evictor in step with the configuration and the runtime. */
#pragma once

#include "manager/sweep.h"
#include "manager/sync.h"

typedef struct PodManager {
        PodContext context;
        PodList pods;
        char *eviction_problem; /* why the evictor is not running */

        /* Private. */
        Intake intake;
        EventLog events;
        Timer reconcile;
        usec_t rests_until;
        Sweep *sweep;
} PodManager;

/* Adopts the pods that have a record. The arguments must outlive the manager, or be replaced first.
 * cluster is NULL without one. */
int pod_manager_new(sd_event *event, const Config *config, const Machine *machine, const char *node_name,
                    ClusterLink *cluster, PodManager **ret);

/* Leaves the pods running. */
PodManager *pod_manager_free(PodManager *manager);

/* Begins no more steps, and tells whether a sandbox or a container is still being started. Hanging up on the
 * runtime would abort that, and fail a pod that may not restart. */
bool pod_manager_wind_down(PodManager *manager);

void pod_manager_set_config(PodManager *manager, const Config *config);

/* While the node is going down, it is not ready and admits no pod. */
void pod_manager_set_shutting_down(PodManager *manager, bool shutting_down);

/* No static pod is admitted or deleted before this. A new policy gives another try to pods that have not
 * started. Of the others it changes only what they take from ConfigMaps and Secrets. */
void pod_manager_set_sources(PodManager *manager, const PodSpecList *wanted, const LocalPolicy *policy,
                             bool policy_changed);

/* After each scan, and before pod_manager_set_sources(): whether it could read all manifests. */
void pod_manager_set_manifests_complete(PodManager *manager, bool is_complete);

/* Tells of the pods that are left running because their source cannot be asked. */
void pod_manager_find_problems(const PodManager *manager, Problems *problems);

/* Deletes the pods of a cluster that this agent is no longer a node of, and returns their names. */
json_t *pod_manager_leave_cluster(PodManager *manager);

/* Without a cluster. It takes effect only if it could be stored. */
int pod_manager_set_cordon(PodManager *manager, Cordon cordon);

/* For the cluster: its assignments or its Node changed; it became complete; its classes changed. */
void pod_manager_reconcile_soon(PodManager *manager);
void pod_manager_cluster_complete(PodManager *manager);
void pod_manager_classes_changed(PodManager *manager);

/* For whoever watches a pressure's signals, when a threshold begins or ceases to be met. last_met is
 * monotonic, and 0 for never. */
void pod_manager_note_pressure(PodManager *manager, Pressure pressure, bool is_met, usec_t last_met);
void pod_manager_announce_reclaim(const PodManager *manager, Signal signal);

/* Whether users should see the pod. A replacement stays out of sight until what it replaces is gone. */
bool pod_is_visible(const Pod *pod);
