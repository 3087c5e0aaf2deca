/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API server as the source of one pod. */
#pragma once

#include "cluster/assignment.h"

/* ConfigSource.attach, for an AssignedPods. An adopted pod uses its checkpoint until assigned_pod_link(). */
int assigned_pod_attach(void *owner, Pod *pod);
/* Links a pod to its Assignment, once the API server has confirmed the pod. */
void assigned_pod_link(Pod *pod, Assignment *assignment);

/* Like pod_terminate(), but also saves the order, to survive a restart of the agent in an outage. */
void assigned_pod_terminate(Pod *pod, OptionalInt deletion_grace_seconds);

/* Whether the pod was assigned under another node name or by another cluster, or the agent now has no
 * kubeconfig. The same as pod_is_of_other_node(), which takes a PodView. */
bool assigned_pod_is_of_other_node(const Pod *pod);
