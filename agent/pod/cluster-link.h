/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What pods need of a cluster, and what they tell it. agent/cluster owns all of this. */
#pragma once

#include <sys/queue.h>

#include "admission/local-policy.h"
#include "api/pod/referenced-objects.h"
#include "node/event-log.h"
#include "pod-state/record.h"
#include "pod-state/state.h"

typedef struct Pod Pod;

/* A pod that the API server has bound to this node. */
typedef struct Assignment {
        TAILQ_ENTRY(Assignment) assignments;

        PodSpec *spec;  /* the latest; see revision.h */
        usec_t arrived; /* monotonic */
        bool finished;  /* the server shows a terminal phase, so it must never run again */
        OptionalInt deletion_grace_seconds;
        json_t *gates;          /* the status of each condition that is a readiness gate, by its type */
        json_t *claim_statuses; /* its resourceClaimStatuses; may be NULL */

        /* What an earlier agent reported. */
        bool was_admitted;
        usec_t start_time;
        ReportedRuns runs;
        PodSpec *reported_spec; /* with the resources that its containers have; NULL if those are the spec's
                                 */

        Pod *pod; /* kept by the manager */
} Assignment;

typedef TAILQ_HEAD(AssignmentList, Assignment) AssignmentList;

typedef struct ClaimFetch ClaimFetch;

/* Gets a claim and its PersistentVolume, as far as they could be read. error is set if volume is NULL. */
typedef void (*ClaimHandler)(void *userdata, const json_t *claim, const json_t *volume, const Error *error);

typedef struct ClusterLink {
        AssignmentList assignments; /* oldest first */
        bool complete;              /* the assignments, and all below, have been heard from the server */
        bool listing; /* some assignments may be gone already, so none can be admitted against the rest */

        ClusterId id; /* of the cluster that listed the assignments */
        StringMap node_labels;
        TaintList node_taints;
        LocalPolicy classes;
        ServiceList services;

        /* Their userdata is the Assignment. */
        ObjectFinder find_object;
        TokenFinder find_token;

        /* The handle must stay where it is. It is cleared before the handler is called, and by a
         * cancellation, which also comes with the cluster's stop. */
        int (*fetch_claim)(void *userdata, const char *namespace, const char *name, ClaimHandler handler,
                           void *handler_userdata, ClaimFetch **handle);
        /* Likewise. The handler gets no volume, and an error if it gets no claim. */
        int (*fetch_resource_claim)(void *userdata, const char *namespace, const char *name,
                                    ClaimHandler handler, void *handler_userdata, ClaimFetch **handle);
        void (*cancel_claim)(ClaimFetch *fetch);

        void (*on_event)(void *userdata, const Event *event);
        void (*on_pods_change)(void *userdata); /* one came or went, or has "changed" set */
        void (*on_node_change)(
                void *userdata); /* its address, runtime, pressure, devices or configuration */
        void *userdata;
} ClusterLink;
