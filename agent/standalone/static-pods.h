/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the static pods in step with what their manifests ask for. */
#pragma once

#include "standalone/static-pod.h"

/* Deletes the pods that are no longer wanted and adds those that are missing. A pod whose spec is unchanged
 * takes its new metadata in place. One whose edit could not start runs on as it is. One that has not started
 * is admitted anew if the policy has changed. Returns the first failure, and goes on with the other pods. */
int static_pods_sync(const StaticPods *owner);
