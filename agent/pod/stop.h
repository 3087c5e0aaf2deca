/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways in which a pod is stopped from outside, and in which a static pod starts again afterwards. */
#pragma once

#include "pod/pod.h"

/* Stops the pod gracefully and removes all of it. */
void pod_delete(Pod *pod);
/* Stops the pod for good, but keeps it and its status. A grace period can only shorten an earlier one. */
void pod_terminate(Pod *pod, OptionalInt deletion_grace_seconds);
/* Fails the pod for a cause that waiting will not fix. The reason and the message go into its status. */
void pod_refuse(Pod *pod, const char *reason, const char *message);
void pod_preempt(Pod *pod, const Metadata *preemptor);
/* Stops the pod because the node is going down. A deleted or terminal pod only has its grace period cut. */
void pod_shut_down(Pod *pod, int64_t grace_seconds);
/* Lets a static pod that was preempted or shut down start again, with its volumes on the disk. */
void pod_resume(Pod *pod);

/* Marks the pod as evicted if the evictor's thread has chosen it. */
void pod_check_eviction(Pod *pod);
/* Evicts a pod for anything but memory. Takes over the annotations for the event, which may be NULL. False
 * if the pod was evicted already. */
bool pod_evict(Pod *pod, const Eviction *eviction, json_t *annotations);
/* Leaves an evicted pod at most this much of its grace period. Does nothing to any other pod. */
void pod_shorten_eviction_grace(Pod *pod, usec_t grace);

/* For worker.c. */

/* Restores an adopted pod's eviction and its back-off from its record and checkpoint. */
void pod_restore_eviction(Pod *pod);
/* ACTION_BEGIN_STOPPING, ACTION_EXPIRE and ACTION_RESTART_POD. */
void pod_start_grace_period(Pod *pod);
void pod_expire(Pod *pod);
void pod_restart(Pod *pod);

/* Carries out a restart rule with the action RestartAllContainers. */
void pod_restart_all_containers(Pod *pod);
