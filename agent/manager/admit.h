/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Node admission of a new pod, as the kubelet does it. On a standalone node it only asks whether the node
 * can run such a pod at all, and leaves the rest to the scheduler (standalone/queue.h). */
#pragma once

#include "admission/fit.h"
#include "manager/source.h"

typedef struct NodeAdmission {
        PodAdmitResult admit_result;
        ARRAY(Pod *) active_pods; /* those that count against the node; victims index this */
        bool uncertain; /* a rejection may be wrong, since an adopted pod may turn out to have finished */
} NodeAdmission;

void node_admission_done(NodeAdmission *admission);

/* Decides whether a new pod is admitted. -EAGAIN if the pod would be rejected or would preempt others, and
 * that result is still uncertain. */
int node_admit(const PodManager *manager, const PodSpec *spec, NodeAdmission *admission);
/* Carries the decision out once the pod is added: rejects the pod, or preempts its victims. */
void node_admission_apply(const NodeAdmission *admission, Pod *pod);

/* Decides on a pod that would replace the old one. Features of the runtime are assumed to be there. */
int node_admit_replacement(const PodManager *manager, const Pod *old, const PodSpec *spec,
                           NodeAdmission *admission);
/* Whether a terminal pod would be admitted again. */
bool pod_fits_node(const PodManager *manager, const Pod *pod);
