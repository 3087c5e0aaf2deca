/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the pods of a node share. The manager owns this, and no pod owns anything in it. */
#pragma once

#include "base/concurrency-limit.h"
#include "csi/manager.h"
#include "eviction/memory/evictor.h"
#include "image/provider-cache.h"
#include "pod-state/view.h"
#include "pod/metrics.h"
#include "probe/runner.h"
#include "resource/manager.h"

/* How a pod reports to the manager. */
typedef struct PodHandlers {
        Callback on_usage_change;  /* the pod began or ceased to count against the node, or is removed */
        Callback on_status_change; /* its status may have changed */
        void *userdata;
} PodHandlers;

typedef struct PodContext {
        const Node *node;
        Runtime *runtime;
        CgroupTree *tree;
        Evictor *evictor;
        ResourceManager *resources;
        CsiManager *csi;
        HandlerRunner *runner;
        ConcurrencyLimit starts, pulls; /* "starts" also limits the pods that are torn down */
        ProviderCache providers;        /* of image credentials */

        PodHandlers handlers;
        PodMetrics metrics;
        uint64_t last_version; /* the highest PodView.version so far */
} PodContext;
