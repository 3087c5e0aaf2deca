/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of a Cluster share. cluster.c owns it, and passes notifications between the parts. */
#pragma once

#include "cluster/assignment.h"
#include "kube-client/retry.h"
#include "kube-client/watch.h"

#define RESOURCE_API "/apis/resource.k8s.io/v1"

typedef struct ClusterContext {
        sd_event *event;
        const Node *node;
        PodManager *manager;
        AssignedPods *assigned;
        ClusterState *state;
        const ResourceManager *resources;
        CsiManager *csi;
        ApiClient *api;
        char *node_uid; /* NULL while there is no Node; set by registration.c */

        Callback on_progress;    /* the Node has appeared, or a list has arrived */
        Callback on_pods_change; /* pod-report.c may have something to send */
        void *userdata;
} ClusterContext;

/* Whether the API server is up and has this node's Node object. */
static inline bool cluster_is_joined(const ClusterContext *cluster) {
        return cluster->node_uid && api_is_up(cluster->api);
}

/* An ownerReferences list that names the Node. */
static inline json_t *cluster_owner_references(const ClusterContext *cluster, bool controller) {
        return json_pack("[{s:s, s:s, s:s, s:s, s:o*}]", "apiVersion", "v1", "kind", "Node", "name",
                         cluster->node->name, "uid", cluster->node_uid, "controller",
                         controller ? json_true() : NULL);
}
