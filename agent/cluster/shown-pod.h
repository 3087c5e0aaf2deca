/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the API server shows of a pod that the node must take in. No I/O. */
#pragma once

#include "pod/state.h"

/* Returns whether an agent has reported on the pod's containers, or -ENOMEM. Replaces *runs. */
int shown_runs_read(const json_t *pod, ShownRuns *runs);

/* The pod's spec with the resources that its running containers are shown to have. NULL if they have those
 * of its spec, or if that is no pod that could run. */
PodSpec *shown_spec_read(const json_t *pod, const PodSpec *spec);

/* For Assignment.gates. NULL if the pod has none. */
json_t *shown_gates_read(const json_t *pod, const PodSpec *spec);
