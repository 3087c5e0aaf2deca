/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scheduling queue of a node without a cluster: gives the pods to the scheduler (schedule.h), and
 * applies its results. A pod that was preempted or shut down keeps its status, logs and volumes while it
 * waits, and starts again when it is scheduled. */
#pragma once

#include "standalone/internal.h"

/* Schedules the pending pods, and drains the node if that was asked for. Returns 1 if it deleted pods that
 * must be added anew, else 0 or -ENOMEM. */
int pod_queue_run(const Standalone *owner);

/* Why an edited pod would stay pending even if the old one were gone, or NULL if it would be scheduled. */
const char *pod_queue_check_edit(Arena *arena, const Standalone *owner, const Pod *old,
                                 const PodSpec *edited, bool may_preempt);

/* One item for each pod of the list, in its order. Check the arena for exhaustion. */
SchedulerPods pod_queue_entries(Arena *arena, const PodList *pods);

/* Whether a drain removes the pod, or is waiting for it to stop. */
bool pod_is_drainable(const Pod *pod);

/* The node as the scheduler sees it, with its devices. */
NodeInfo pod_queue_node_info(Arena *arena, const Standalone *owner);
