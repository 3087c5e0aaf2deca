/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a pod's status into a patch of the one that the API server has. No I/O. */
#pragma once

#include "pod-state/state.h"

#define REPORTED_CONDITIONS 8

/* The parts of the server's status that the next one builds on. */
typedef struct ReportedStatus {
        Phase phase;
        bool has_start_time;
        struct {
                bool present, holds;
                usec_t since;
        } conditions[REPORTED_CONDITIONS];
} ReportedStatus;

ReportedStatus reported_status_read(const json_t *pod);

/* Takes over the status. What others wrote stays, and so do the times of what has not changed, since the
 * agent may have been restarted. The server applies the patch only to the pod with this UID. */
json_t *status_patch(json_t *status, const ReportedStatus *reported, const char *uid, usec_t now_realtime);

/* Says in the status and in its conditions which version of the spec they are about. */
void status_set_generation(json_t *status, int64_t generation);
