/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's own admission of a new pod, as the kubelet does it. On a standalone node it only asks whether
 * the node can run such a pod at all, and leaves the rest to standalone/queue.h. */
#pragma once

#include "admission/fit.h"
#include "manager/source.h"

typedef struct NodeAdmission {
        Fit fit;
        ARRAY(Pod *) residents; /* the pods that count against the node; fit.victims has indexes into this */
        bool uncertain; /* a rejection may be wrong, since an adopted pod may turn out to have finished */
} NodeAdmission;

void node_admission_done(NodeAdmission *admission);

/* Decides on a new pod. -EAGAIN if it would be rejected or would preempt, and that is still uncertain. */
int node_admit(const PodManager *manager, const PodSpec *spec, NodeAdmission *admission);
/* Carries that out for the pod once it is added: rejects it, or preempts its victims. */
void node_admission_apply(const NodeAdmission *admission, Pod *pod);

/* Decides on a pod that would take the place of another. It asks nothing of the runtime. */
int node_admit_replacement(const PodManager *manager, const Pod *old, const PodSpec *spec,
                           NodeAdmission *admission);
/* Whether a terminal pod would be admitted again. */
bool pod_fits_node(const PodManager *manager, const Pod *pod);
