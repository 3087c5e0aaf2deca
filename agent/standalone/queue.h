/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On a node without a cluster: puts the pods before the scheduler, and carries out what it rules. A pod that
 * was preempted or shut down keeps its status, logs and volumes while it waits, and starts again when its
 * turn comes. */
#pragma once

#include "standalone/static-pod.h"

/* Returns whether pods were deleted that their sources are to make anew, or -ENOMEM. */
int pod_queue_run(const StaticPods *owner);

/* Why an edited pod would have to wait, even with the place of the old one; NULL if it would not. */
const char *pod_queue_obstacle(Arena *arena, const StaticPods *owner, const Pod *old, const PodSpec *edited);

/* Parallel to the list. If the arena runs out, it says so. */
SchedulerPods pod_queue_entries(Arena *arena, const PodList *pods);

/* Whether a drain removes the pod, or is waiting for it to stop. */
bool pod_is_drainable(const Pod *pod);

/* The node as the queue sees it, with its devices. */
NodeInfo pod_queue_node_info(Arena *arena, const StaticPods *owner);
