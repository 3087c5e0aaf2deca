/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node side of CSI. Pods say which volumes they want, and when they are done with them. The manager
 * keeps a table of those volumes (table.h), and runs the operations that the planner (plan.h) chooses.
 * No function here waits for a driver, the API server or a volume. */
#pragma once

#include "base/progress.h"
#include "csi/drivers.h"
#include "csi/handlers.h"
#include "csi/table.h"
#include "kube-client/client.h"
#include "node/node.h"

typedef struct CsiManager CsiManager;

/* Reads from the disk what an earlier agent has staged and published. Free the manager even after
 * a failure. */
int csi_manager_new(const Node *node, PluginRegistry *registry, const CsiHandlers *handlers,
                    CsiManager **ret);
/* Leaves all volumes mounted. */
CsiManager *csi_manager_free(CsiManager *manager);

/* For pods */

/* Has the volume of a VolumeSetup with storage_is_staged() published for the pod. It can be repeated. */
int csi_manager_want(CsiManager *manager, const PodRecord *record, const VolumeSetup *setup, Error *error);

/* Whether containers may be created with the pod's volume of this VolumeLocation.name. PROGRESS_DONE if
 * the pod has no such CSI volume. A volume that has lost its mount is published again. */
Progress csi_manager_check(CsiManager *manager, const char *pod_uid, const char *name, Error *error);

/* Has all the pod's volumes unpublished. None of its containers may be running. It can be repeated. */
Progress csi_manager_release(CsiManager *manager, const char *pod_uid, Error *error);

bool csi_manager_has_pod(const CsiManager *manager, const char *pod_uid);

/* Call it once the API server has listed the node's pods, or for the in-tree volumes once all sources of
 * pods are read. Releases the volumes of the pods for which has_pod() is false. Until then, a volume that
 * was found staged and without a pod stays staged. */
void csi_manager_release_orphans(CsiManager *manager, bool in_tree,
                                 bool (*has_pod)(const char *uid, void *userdata), void *userdata);

/* Whether a volume that its last pod has left since this time is still to be unstaged. */
bool csi_manager_is_unstaging(const CsiManager *manager, usec_t since);

/* For the cluster */

/* Call it again with NULL before the client is freed. */
void csi_manager_set_api(CsiManager *manager, ApiClient *api);

/* Adds to the array the names that the Node's volumesInUse must have: those that pods need, and those of
 * "listed", the Node's present ones, whose volumes are not unstaged yet. */
void csi_manager_add_volumes_in_use(const CsiManager *manager, const json_t *listed, json_t *names);

/* Whether a volume waits for csi_manager_observe_node() with is_confirmed. */
bool csi_manager_awaits_confirmation(const CsiManager *manager);

/* Takes note of the Node's volumesAttached. is_confirmed says that the Node is the answer to keelet's latest
 * change of its status. Only then does its volumesInUse count, since a watch may show a list that has
 * changed since. */
void csi_manager_observe_node(CsiManager *manager, const json_t *node, bool is_confirmed);

const CsiDrivers *csi_manager_drivers(const CsiManager *manager);

/* For readers */

const CsiTable *csi_manager_table(const CsiManager *manager);
