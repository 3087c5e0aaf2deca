/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API server as the manager's source of pods: admits the pods that are assigned to this node, and
 * deletes those that no longer are. */
#pragma once

#include "admission/local-policy.h"
#include "manager/manager.h"

typedef struct AssignedPods AssignedPods;

/* Registers as the manager's source of assigned pods, with or without a cluster. NULL when out of memory. */
AssignedPods *assigned_pods_new(PodManager *manager);
AssignedPods *assigned_pods_free(AssignedPods *owner);

/* The cluster's RuntimeClasses. The pointer stays the same. */
const LocalPolicy *assigned_pods_classes(const AssignedPods *owner);
/* Makes the next reconciliation admit again the pods that were refused and name a RuntimeClass. */
void assigned_pods_classes_changed(AssignedPods *owner);

/* Whether an assigned pod is from an earlier configuration: the agent now has no kubeconfig, another node
 * name, or another cluster's kubeconfig. What the API server says does not apply to such a pod. */
bool pod_is_of_other_node(const PodView *pod);

/* Adds an error if any such pods remain. */
void assigned_pods_find_problems(const AssignedPods *owner, Problems *problems);
/* For "keelctl leave": deletes the pods for which pod_is_of_other_node() holds and, on a node without a
 * cluster, the assigned pods that only the runtime has. Returns an array of "NAMESPACE/NAME". */
json_t *assigned_pods_leave_cluster(AssignedPods *owner);
