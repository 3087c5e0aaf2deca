/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends the Node's two heartbeats: its status, when that changes or the API server shows another, and its
 * Lease. Also passes the Node's pod CIDR on to the runtime. */
#pragma once

#include "cluster/events.h"
#include "cluster/node-object.h"
#include "cluster/volumes-in-use.h"

/* The control plane knows that the node is alive from the renewals of its Lease. */
typedef struct Lease {
        ClusterContext *cluster;
        Timer timer;
        ApiRetry retry;
        bool missing;
} Lease;

/* Some runtimes make their CNI configuration from the pod CIDR. */
typedef struct PodCidr {
        Runtime *runtime;
        char *text;
        bool is_sent;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;
} PodCidr;

typedef struct NodeReport {
        ClusterContext *cluster;
        EventRecorder *events;
        Timer timer;
        ApiRetry retry;
        Identity identity;

        ReportedCondition reported[NODE_CONDITION_COUNT];
        Digest sent, sending;
        usec_t sent_at, runtime_lost_at;
        bool had_pressure[PRESSURE_COUNT];

        json_t *images;
        usec_t images_at;
        GrpcCall *images_call;

        VolumesInUse volumes;
        Lease lease;
        PodCidr cidr;
} NodeReport;

int node_report_init(NodeReport *report, ClusterContext *cluster, EventRecorder *events);
void node_report_done(NodeReport *report);

/* Checks on the loop's next turn whether the status must be sent. */
void node_report_soon(NodeReport *report);
void node_report_renew_lease(NodeReport *report);
/* Records the conditions, volumes and pod CIDR of the Node that the API server has. */
void node_report_observe(NodeReport *report, const json_t *node);
