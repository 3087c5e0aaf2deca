/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the servers show of a pod beyond its record and state. A JSON result is NULL when out of memory. */
#pragma once

#include "pod-state/view.h"
#include "pod/metrics.h"

/* The phase, or "Unknown" for an adopted pod whose status the runtime has not given yet. */
const char *pod_phase_name(const PodState *pod);
/* Why the standalone scheduler makes the pod wait, or NULL. */
const char *pod_wait_reason(const PodView *view);

/* A v1 Pod with its status. */
json_t *pod_to_json(const PodView *view);
/* The body of the control socket's "details" route. */
json_t *pod_details_to_json(const PodView *view);

/* NULL until that probe of one of the pod's containers has had a result. */
const ProbeStats *pod_probe_stats(const PodView *view, const ContainerState *container, ProbeKind kind);

/* Logs that a client runs a command in, or attaches to, one of the pod's containers. */
void pod_log_session(const PodView *view, const char *container, bool is_exec);
