/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers the Node and watches it: keeps the agent's labels on it, and copies its labels, its taints
 * and the addresses from a cloud controller into the ClusterState. */
#pragma once

#include "cluster/csi-node.h"
#include "cluster/node-report.h"

typedef struct Registration {
        ClusterContext *cluster;
        NodeReport *report;
        CsiNode *csi_node;
        Watch *watch;
        Timer timer;
        ApiRetry retry;

        bool listed;
        bool may_create;        /* false once the Node has existed, so that a deleted Node stays deleted */
        json_t *missing_labels; /* still to be written to a Node that exists; else NULL */
        char *problem;

        json_t *own_labels;
        Arena arena;      /* holds the ClusterState's labels and taints */
        Digest placement; /* of the Node's labels and taints, to detect a change */
} Registration;

int registration_init(Registration *registration, ClusterContext *cluster, NodeReport *report,
                      CsiNode *csi_node);
void registration_done(Registration *registration);

/* Creates the Node again if it was deleted. */
void registration_renew(Registration *registration);
/* Why there is no Node; NULL if that is not known. */
const char *registration_problem(const Registration *registration);
