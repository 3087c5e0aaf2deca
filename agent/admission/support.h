/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether this node's kernel, runtime and settings allow the isolation that a pod asks for, with the
 * kubelet's reasons and texts. */
#pragma once

#include "admission/fit.h"
#include "config/config.h"
#include "cri/features.h"
#include "node/machine.h"

typedef struct RuntimeProblem {
        const char *reason, *message; /* both NULL if there is none */
} RuntimeProblem;

/* The first thing that the pod asks for and the runtime lacks. */
RuntimeProblem pod_find_runtime_problem(const PodSpec *spec, const RuntimeFeatures *features);

/* If the pod is not supported, this fills in the result's reason and message. */
bool pod_is_supported(const PodSpec *spec, const Config *config, const Machine *machine,
                      const RuntimeFeatures *features, PodAdmitResult *result);
