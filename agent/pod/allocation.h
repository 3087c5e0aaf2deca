/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gets a pod its CPUs, NUMA nodes and devices from the resource manager, and gives them back. This runs
 * beside the pod's steps and not as one of them, because a driver may take long. */
#pragma once

#include "pod/pod.h"

/* Takes a pod that awaits or releases its allocation as far as it can go now. Returns the monotonic time at
 * which to call again, if nothing wakes the pod before. */
usec_t pod_sync_allocation(Pod *pod);

/* Cancels the request for a ResourceClaim, if one is under way. */
void pod_cancel_claim_fetch(Pod *pod);
