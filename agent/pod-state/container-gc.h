/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's dead containers, when the disk is needed. Nothing here does I/O: plan.h has the steps. */
#pragma once

#include "pod-state/state.h"

/* A pod that is over gives up all its containers and logs, and any other pod all but one dead run of each
 * container. Its status stays. Returns whether it has anything to do, and so must be woken. */
bool pod_state_request_gc(PodState *pod, usec_t now);

/* Makes leftovers of the runs that a trimming pod gives up. No other step may be under way. */
void pod_state_trim(PodState *pod);

/* Whether the run before its current one was given up. */
static inline bool container_is_trimmed(const ContainerState *container) {
        return container->previous.state == RUN_EXITED && !container->previous.id;
}

/* Whether an evicted pod's processes, or any pod's files, are about to go. A pod that is stuck stops
 * counting 30 s after its grace period. */
bool pod_is_releasing_pids(const PodState *pod, usec_t now);
bool pod_is_releasing_disk(const PodState *pod, usec_t now);
