/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the static pods in step with what their files ask for. */
#pragma once

#include "pod/pod.h"

/* Puts a new pod for an admitted spec on the list. */
typedef int (*StaticPodAdder)(void *userdata, PodSpec *admitted, Pod **ret);

/* Deletes the pods that are no longer wanted and adds those that are missing. A pod whose spec is unchanged
 * takes its new metadata in place. One whose edit could not start runs on as it is. One that owes a
 * readmission gets it while it has not started. Returns the first failure, and goes on with the other pods.
 */
int statics_follow(const PodContext *context, const PodList *pods, const PodSpecList *wanted,
                   StaticPodAdder add, void *userdata);
