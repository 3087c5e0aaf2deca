/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Node admission: whether a pod fits beside those that are there, with the kubelet's reasons and texts. */
#pragma once

#include "admission/node-info.h"
#include "admission/preemption.h"

typedef struct Fit {
        char reason[96]; /* empty if the pod is admitted */
        char message[512];
        IndexList victims; /* the residents to preempt for it, in the order to stop them */
} Fit;

void fit_done(Fit *fit);

/* Returns false, so that a check can end with it. */
bool fit_reject(Fit *fit, const char *reason, const char *message);

/* The host port of spec's that the other pod holds, or NULL. */
const Port *pod_port_held_by(const PodSpec *spec, const PodSpec *other);

/* The residents are the pods that have not ended, without this one. Fails only for lack of memory. */
int pod_fit(const PodSpec *spec, const NodeInfo *node, const PodSpec *const *residents, size_t n_residents,
            Fit *ret);
