/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the API server shows of a pod that the node must take in. No I/O. */
#pragma once

#include "pod-state/state.h"

/* Returns whether an agent has reported on the pod's containers, or -ENOMEM. Replaces *runs. */
int reported_runs_read(const json_t *pod, ReportedRuns *runs);

/* The pod's spec with the resources that its running containers are shown to have. NULL if they have those
 * of its spec, or if that is no pod that could run. */
PodSpec *reported_spec_read(const json_t *pod, const PodSpec *spec);

/* For Assignment.gates. NULL if the pod has none. */
json_t *reported_gates_read(const json_t *pod, const PodSpec *spec);
