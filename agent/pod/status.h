/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod as the Kubernetes API shows it. */
#pragma once

#include "pod/pod.h"

bool pod_condition_holds(const Pod *pod, Condition condition);

/* "Unknown" for an adopted pod until the runtime has told of it. */
const char *pod_phase_name(const Pod *pod);

/* A v1 Pod with its status. */
json_t *pod_to_json(const Pod *pod);

/* False while the runtime is being asked, when a status would be a guess. */
bool pod_status_is_known(const Pod *pod);

/* The status for an API server that now shows the given phase. A terminal phase frees the pod's resources
 * for the scheduler, so it is withheld until nothing of the pod runs. */
json_t *pod_cluster_status(const Pod *pod, Phase reported);
