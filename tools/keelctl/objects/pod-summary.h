/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's status in a few words, as "kubectl get pods" has it. */
#pragma once

#include "base/json.h"

typedef struct PodSummary {
        char status[64];
        const char *message; /* what is wrong, or NULL */
        unsigned ready, containers;
        long long restarts;
} PodSummary;

/* A v1 Pod's READY, STATUS and RESTARTS columns. */
PodSummary pod_summarize(const json_t *pod);
