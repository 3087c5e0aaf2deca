/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Read-only views of the node's pods, for code that looks at pods and does not run them: garbage
 * collection, disk eviction, metrics and the servers. */
#pragma once

#include "cgroup/tree.h"
#include "cri/runtime.h"
#include "node/node.h"
#include "pod-state/record.h"
#include "pod-state/state.h"

/* A view is freed with its pod, so keep none from one turn of the event loop to the next. */
typedef struct PodView {
        TAILQ_ENTRY(PodView) pods;
        const PodRecord *record;
        const PodState *state;
        const PodSpec *replacement; /* the edit that is getting ready to replace this static pod, or NULL */
        uint64_t version;           /* changes whenever the status may have; no two pods share a value */
} PodView;

/* In the order of their admission. */
typedef TAILQ_HEAD(PodList, PodView) PodList;

#define FOREACH_POD_VIEW(view, list) \
        for (const PodView *view = TAILQ_FIRST(list); view; (view) = TAILQ_NEXT(view, pods))

/* The node and all its pods. */
typedef struct NodeView {
        const Node *node;
        Runtime *runtime;
        const CgroupTree *tree;
        const PodList *pods;
} NodeView;

/* The pod's addresses, or the node's with hostNetwork. The one of the node's family comes first. */
IpPair pod_ips(const PodState *pod, const Node *node);

/* Hashes the pods that have a cgroup, their sandboxes and their running containers. A reading of the cgroups
 * is out of date once this changes. */
uint32_t pods_hash_containers(const PodList *pods);
