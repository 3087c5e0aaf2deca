/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's own admission of a new pod, as the kubelet does it. */
#pragma once

#include "admission/fit.h"
#include "pod/pod.h"

/* A Fit, with the pods that its victims index. */
typedef struct NodeAdmission {
        Fit fit;
        ARRAY(Pod *) residents;
        bool uncertain; /* an adopted resident may turn out to have finished */
} NodeAdmission;

void node_admission_done(NodeAdmission *room);

/* Without a cluster it asks only whether the node can run such a pod at all; queue.h sees to the rest. */
int node_admit(const PodContext *context, const PodList *pods, const PodSpec *spec, NodeAdmission *room);

/* For one that is on the list but does not count, having ended. */
bool pod_fits_node(const Pod *pod, const PodList *pods);

/* As node_admit(), for a pod that would take the place of another. It asks nothing of the runtime. */
int node_admit_replacement(const Pod *old, const PodList *pods, const PodSpec *spec, NodeAdmission *room);
