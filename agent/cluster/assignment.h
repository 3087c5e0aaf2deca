/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the API server as a source of pods, for the node and for each pod. It also exists on a node
 * without a cluster, whose records may hold the pods of an earlier cluster. */
#pragma once

#include "admission/local-policy.h"
#include "manager/source.h"

/* A pod that the API server has bound to this node. pod-watch.c keeps it up to date. */
typedef struct Assignment {
        TAILQ_ENTRY(Assignment) assignments;
        PodSpec *spec;  /* the latest; see pod-updates.h */
        usec_t arrived; /* monotonic */
        OptionalInt deletion_grace_seconds;
        ApiPodStatus status;

        /* From the status that an earlier agent or a kubelet reported. */
        bool was_admitted;
        usec_t start_time;
        PodSpec *reported_spec; /* see reported_spec_read(); may be NULL */

        Pod *pod; /* NULL until the pod is admitted */
} Assignment;

typedef TAILQ_HEAD(AssignmentList, Assignment) AssignmentList;

typedef struct AssignedPods {
        PodManager *manager;
        const Node *node;
        const PodList *pods;

        /* The cluster's watches write these, which stay zeroed without a cluster. */
        AssignmentList assignments; /* oldest first */
        bool listing;               /* during a list, stale assignments may remain, so no pod is admitted */
        ClusterId id;               /* of the cluster that listed the assignments */
        LocalPolicy classes;        /* its RuntimeClasses */
        struct ClaimFetcher *claims;
} AssignedPods;

/* An assigned pod's source_data. */
typedef struct AssignedPod {
        AssignedPods *owner;
        Assignment *assignment; /* NULL until the API server confirms the pod, and after its removal */
        struct AssignmentCheckpoint *checkpoint; /* used until that confirmation; may be NULL */
        bool unsupported; /* keelet refuses its spec, but leaves what a kubelet started running */

        /* Owned by pod-updates.c. */
        PodSpec *considered; /* the version of the assignment's spec that was last processed */
        PendingResize pending_resize;
} AssignedPod;

/* NULL for a static pod. */
static inline AssignedPod *assigned_pod(const Pod *pod) {
        return pod->record.spec->assigned ? pod->source_data : NULL;
}
