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

/* Whether a cluster assigned the pod to a node that this agent no longer is: the agent now has no
 * kubeconfig, another node name, or another cluster's kubeconfig. What the API server says does not apply to
 * such a pod. */
bool pod_is_of_other_node(const PodView *pod);

/* Adds an error if any such pods remain. */
void assigned_pods_find_problems(const AssignedPods *owner, Problems *problems);
/* Deletes those pods, and returns their names. */
json_t *assigned_pods_leave_cluster(AssignedPods *owner);
