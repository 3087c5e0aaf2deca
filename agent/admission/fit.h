/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Node admission: whether a pod fits beside the node's active pods, with the kubelet's reasons. */
#pragma once

#include "admission/node-info.h"
#include "admission/preemption.h"

typedef struct PodAdmitResult {
        char reason[96]; /* empty if the pod is admitted */
        char message[512];
        IndexList victims; /* the active pods to preempt, in the order to stop them */
} PodAdmitResult;

void pod_admit_result_done(PodAdmitResult *result);

/* Sets the reason and the message. Returns false, so that a check can end with it. */
bool pod_admit_reject(PodAdmitResult *result, const char *reason, const char *message);

/* The first of spec's host ports that the other pod holds, or NULL. */
const Port *pod_port_held_by(const PodSpec *spec, const PodSpec *other);

/* The active pods are those that are not terminal, without this one. Fails only for lack of memory. */
int pod_fit(const PodSpec *spec, const NodeInfo *node, const PodSpec *const *active_pods, size_t n_active,
            PodAdmitResult *ret);
