/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shows each workload's controller its pods, and carries out what the controller decides. */
#pragma once

#include "controller/workload.h"
#include "standalone/internal.h"

/* Brings the workloads in step with the policy, and terminates the pods of those that are gone. */
int controlled_pods_apply_policy(const Standalone *owner);

/* Terminates the workload's pods, and frees it. */
void controlled_pods_remove_workload(const Standalone *owner, Workload *workload);

/* Syncs every workload. Returns how soon to do so again even if nothing changes, or USEC_INFINITY. */
usec_t controlled_pods_sync(const Standalone *owner);

/* Takes the pod out of its Services, and deletes it when controlled_pods_delete_terminating() finds that
 * done. */
void controlled_pod_terminate(Pod *pod);
/* Call it after the Services are synced. Returns like controlled_pods_sync(). */
usec_t controlled_pods_delete_terminating(const Standalone *owner);

/* Whether the pod's workload is unknown, although not every manifest has been read. */
bool controlled_pod_is_orphan(const Pod *pod);

/* An array of the workloads of one kind, with their status. NULL when out of memory. */
json_t *controlled_pods_list_workloads(const Standalone *owner, Kind kind);
