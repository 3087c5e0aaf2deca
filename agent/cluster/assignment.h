/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the API server, as a source of pods, keeps about the node and about each pod. This outlives the
 * connection, and also exists on a node without a cluster, whose records may hold pods of an earlier one. */
#pragma once

#include "admission/local-policy.h"
#include "manager/source.h"

/* A pod that the API server has bound to this node. remote-pod.c keeps it up to date. */
typedef struct Assignment {
        TAILQ_ENTRY(Assignment) assignments;
        PodSpec *spec;  /* the latest; see pod-updates.h */
        usec_t arrived; /* monotonic */
        OptionalInt deletion_grace_seconds;
        ApiPodStatus status;

        /* What an earlier agent reported. */
        bool was_admitted;
        usec_t start_time;
        PodSpec *reported_spec; /* with the resources that its containers have; NULL if those are the spec's
                                 */

        Pod *pod; /* NULL until it is admitted */
} Assignment;

typedef TAILQ_HEAD(AssignmentList, Assignment) AssignmentList;

/* Reads what pods refer to from the API server. */
typedef struct ObjectReader {
        /* Their userdata is the pod's Assignment. */
        ObjectFinder find_object;
        TokenFinder find_token;

        /* As in PodSource. */
        int (*fetch_claim)(void *userdata, ClaimKind kind, const char *namespace, const char *name,
                           ClaimHandler handler, void *handler_userdata, ClaimFetch **handle);
        void (*cancel_claim)(ClaimFetch *fetch);
        void *userdata;
} ObjectReader;

typedef struct AssignedPods {
        PodManager *manager;
        const Node *node;
        const PodList *pods;

        /* The cluster's watches write these, which stay zeroed without a cluster. */
        AssignmentList assignments; /* oldest first */
        bool listing;        /* some assignments may be gone already, so none is admitted against the rest */
        ClusterId id;        /* of the cluster that listed the assignments */
        LocalPolicy classes; /* its RuntimeClasses */
        ObjectReader reader;
} AssignedPods;

/* An assigned pod's source_data. */
typedef struct AssignedPod {
        AssignedPods *owner;
        Assignment *assignment; /* NULL until the API server has confirmed the pod, and once it is removed
                                   there */
        struct AssignmentCheckpoint *checkpoint; /* stands in until that confirmation; may be NULL */
        bool unsupported; /* its spec has a refusal: it starts nothing, but what a kubelet started goes on */

        /* Owned by pod-updates.c. */
        PodSpec *considered; /* the version of the assignment's spec that was last looked at */
        PendingResize pending_resize;
} AssignedPod;

/* NULL for a static pod. */
static inline AssignedPod *assigned_pod(const Pod *pod) {
        return pod->record.spec->assigned ? pod->source_data : NULL;
}
