/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shows objects as "kubectl get" does. */
#pragma once

#include "base/json.h"
#include "keelctl/keelctl.h"

void listing_print(Kind kind, const json_t *objects, bool show_labels);

/* The file that one of the daemon's objects came from, or NULL. */
const char *object_file(const json_t *object);

typedef struct PodSummary {
        char status[64];
        const char *message; /* what is wrong, or NULL */
        unsigned ready, containers;
        long long restarts;
} PodSummary;

/* A v1 Pod's READY, STATUS and RESTARTS columns. */
PodSummary pod_summarize(const json_t *pod);
