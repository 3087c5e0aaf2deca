/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates and frees pods, and runs each one's loop: ask the planner for the next step, start that step,
 * and plan again when it has ended. */
#pragma once

#include "pod/pod.h"

/* Takes a reference to an admitted spec. After this or pod_adopt(), set the pod's source before the event
 * loop's next turn. Both give NULL when out of memory. */
Pod *pod_new(PodContext *context, PodSpec *spec);
/* For a pod that an earlier agent started. Takes over the record. */
Pod *pod_adopt(PodContext *context, PodRecord *record);
/* Cancels the pod's calls, and leaves its processes as they are. */
Pod *pod_free(Pod *pod);

/* Call it when the node's configuration has changed. */
void pod_reconfigure(Pod *pod);
