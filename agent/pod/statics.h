/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the static pods in step with what their files ask for. */
#pragma once

#include "pod/sweep.h"

/* Puts a new pod for an admitted spec on the list. */
typedef int (*StaticPodAdder)(void *userdata, PodSpec *admitted, Pod **ret);

/* Deletes the pods that are no longer wanted and adds those that are missing. A pod whose edit would be
 * refused runs on as it is. Returns the first failure, and goes on with the other pods. */
int statics_follow(const PodContext *context, const PodList *pods, const PodSpecList *wanted,
                   StaticPodAdder add, void *userdata);

/* Deletes the pods that have not started and would now be admitted otherwise, so that they are made anew. */
int statics_reconsider(const PodContext *context, const PodList *pods, const PodSpecList *wanted);
