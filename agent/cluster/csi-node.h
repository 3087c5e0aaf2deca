/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the control plane of the node's CSI drivers: in the CSINode object, and in the Node's topology
 * labels and its annotation of node ids. The entry of a driver that has not registered since keelet started
 * stays as it is, since the driver's pod may only be slow to start. */
#pragma once

#include "cluster/context.h"

typedef struct CsiNode {
        ClusterContext *cluster;
        Timer timer;
        ApiRetry retry;

        json_t *node_ids; /* from the Node's annotation, by driver; may be NULL */
        enum {
                CSI_NODE_UNKNOWN,
                CSI_NODE_MISSING,
                CSI_NODE_KNOWN
        } state;
        json_t *object; /* with CSI_NODE_KNOWN: the CSINode as the API server last showed it */
        char *conflict; /* the last one that was logged */
} CsiNode;

int csi_node_init(CsiNode *csi_node, ClusterContext *cluster);
void csi_node_done(CsiNode *csi_node);

void csi_node_check_soon(CsiNode *csi_node);
/* Takes note of the Node that the API server has. */
void csi_node_observe(CsiNode *csi_node, const json_t *node);
