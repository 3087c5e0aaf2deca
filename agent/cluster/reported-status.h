/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a pod's status in the API server, and turns the node's status into a patch of it. No I/O. */
#pragma once

#include "pod-state/state.h"

/* Replaces *runs with the reported container states. Returns whether any were reported, or -ENOMEM. */
int reported_runs_read(const json_t *pod, ReportedRuns *runs);

/* The pod's spec, with the resources that the status shows for its running containers. NULL if those are the
 * spec's own, or if the result is not a valid pod. */
PodSpec *reported_spec_read(const json_t *pod, const PodSpec *spec);

/* For ApiPodStatus.readiness_gates: the status of each gate's condition. NULL if the pod has no gates. */
json_t *reported_gates_read(const json_t *pod, const PodSpec *spec);

#define REPORTED_CONDITIONS 9

/* The parts of the server's status that the next one builds on. */
typedef struct ReportedStatus {
        Phase phase;
        bool has_start_time, has_pod_ips, has_host_ips;
        struct {
                bool present, is_true;
                usec_t since;
        } conditions[REPORTED_CONDITIONS];
} ReportedStatus;

ReportedStatus reported_status_read(const json_t *pod);

/* Makes a strategic merge patch, and takes over the status. Fields that others wrote stay. So do the
 * transition times of unchanged conditions, since the agent may have restarted. The server applies the patch
 * only to the pod with this UID. */
json_t *status_patch(json_t *status, const ReportedStatus *reported, const char *uid, usec_t now_realtime);

/* Sets observedGeneration in the status and in its conditions. */
void status_set_generation(json_t *status, int64_t generation);
