/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's status, as the Kubernetes API shows it. */
#pragma once

#include "pod/pod.h"

bool pod_condition_holds(const Pod *pod, Condition condition);

/* A v1 PodStatus that shows this phase and this reason for stopping. */
json_t *pod_status_to_json(const Pod *pod, const char *phase_name, Phase phase, PodStopReason stop_reason);
/* False while the runtime is still being asked about the pod, when a status would be a guess. */
bool pod_status_is_known(const Pod *pod);

/* The status for an API server that now shows the given phase. A terminal phase frees the pod's resources
 * for the scheduler, so it is withheld until nothing of the pod runs. */
json_t *pod_cluster_status(const Pod *pod, Phase reported);
