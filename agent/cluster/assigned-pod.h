/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API server as the source of one pod. */
#pragma once

#include "cluster/assignment.h"

/* Makes the API server the pod's source. An adopted pod goes by its checkpoint until it is linked. */
int assigned_pod_attach(AssignedPods *owner, Pod *pod);
/* Joins a pod and the assignment that confirms it. */
void assigned_pod_link(Pod *pod, Assignment *assignment);

/* As pod_terminate(), but an agent that restarts during an outage also learns that the pod must stop. */
void assigned_pod_terminate(Pod *pod, OptionalInt deletion_grace_seconds);

/* What pod_is_of_other_node() in assigned-pods.h says, for a Pod. */
bool assigned_pod_is_of_other_node(const Pod *pod);
