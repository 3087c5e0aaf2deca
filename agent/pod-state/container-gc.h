/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Garbage collection of a pod's dead containers, when the node is short of disk. These functions only change
 * the state, and the planner chooses the steps. */
#pragma once

#include "pod-state/state.h"

/* Asks a terminal pod to give up all its containers and logs, and any other pod to trim: to give up all but
 * one dead run of each container. The pod's status stays. Returns whether the pod has work to do, and so
 * must be woken. */
bool pod_state_request_gc(PodState *pod, usec_t now);

/* Moves all but one dead run of each container to PodState.garbage, from where the planner has them removed
 * from the runtime. No other step may be under way. */
void pod_state_trim(PodState *pod);

/* Whether garbage collection has taken the container's previous run, of which only the status remains. */
static inline bool container_is_trimmed(const ContainerState *container) {
        return container->previous.state == RUN_EXITED && !container->previous.id;
}

/* Whether an evicted pod's processes, or any pod's files, are about to go. A pod that is stuck stops
 * counting 30 s after its grace period. */
bool pod_is_releasing_pids(const PodState *pod, usec_t now);
bool pod_is_releasing_disk(const PodState *pod, usec_t now);
