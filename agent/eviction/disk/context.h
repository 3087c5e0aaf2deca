/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The dependencies of the housekeeper (housekeeper.h), which evicts pods for disk space, inodes and PIDs.
 * This folder may not include agent/pod, so it acts on pods through PodActions, which manager/pods.c
 * implements. */
#pragma once

#include "eviction/eviction.h"
#include "eviction/history.h"
#include "pod-state/view.h"

typedef struct PodActions {
        /* Evicts the pod. Takes over the annotations for its event, which may be NULL. False if the pod was
         * evicted already. */
        bool (*evict)(const PodView *pod, const Eviction *eviction, json_t *annotations);
        /* NULL unless the pod was evicted. */
        const Eviction *(*get_eviction)(const PodView *pod);
        /* Leaves an evicted pod at most this much of its grace period. Does nothing to any other pod. */
        void (*shorten_grace)(const PodView *pod, usec_t grace);
        /* Has the pod remove its dead containers; see pod-state/container-gc.h. */
        void (*collect_containers)(const PodView *pod, usec_t now);
} PodActions;

typedef struct HousekeeperContext {
        Node *node; /* receives the DiskPressure and PIDPressure conditions */
        const NodeView *view;
        History *history;
        const PodActions *actions;
} HousekeeperContext;
