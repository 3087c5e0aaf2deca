/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Watches the pods bound to this node, and keeps the RemotePods and their Assignments up to date. */
#pragma once

#include "cluster/remote-pod.h"

int remote_pods_init(RemotePods *pods, ClusterContext *cluster);
void remote_pods_done(RemotePods *pods);

/* Records the status of a v1 Pod that the API server has sent. */
void remote_pod_observe_status(RemotePod *remote, const json_t *object);
