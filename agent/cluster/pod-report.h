/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings the API server's pods in line with the node's: writes statuses, deletes pods that have stopped, and
 * creates a mirror pod for each static pod. It works from the present state rather than from a queue, so an
 * outage of any length leaves nothing to replay. */
#pragma once

#include "cluster/remote-pod.h"

typedef struct PodReport {
        RemotePods *pods;
        Timer timer, mirror_timer;
        LIST_HEAD(, MirrorCreation) creations;
} PodReport;

int pod_report_init(PodReport *report, RemotePods *pods);
void pod_report_done(PodReport *report);
/* Call it when a local or a remote pod has changed. */
void pod_report_soon(PodReport *report);
