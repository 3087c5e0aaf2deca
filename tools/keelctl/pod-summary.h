/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A v1 Pod in a word or a line, as kubectl would put it. */
#pragma once

#include "base/json.h"

typedef struct PodSummary {
        char status[64];
        const char *message; /* what is wrong, or NULL */
        unsigned ready, containers;
        long long restarts;
} PodSummary;

PodSummary pod_summarize(const json_t *pod);
