/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes this machine a Node of a Kubernetes cluster. */
#pragma once

#include "cluster/assigned-pods.h"
#include "kube-client/client.h"
#include "kube-client/pki.h"

typedef struct Cluster Cluster;

typedef struct ClusterDependencies {
        PodManager *manager;
        AssignedPods *assigned; /* gets the node's pods and the RuntimeClasses */
        ClusterState *state;    /* gets the Services, labels and taints; the Node points to it */
        const ResourceManager *resources;
        CsiManager *csi;
        Callback on_runtime_classes_change; /* before the manager reconciles */
        void *userdata;
} ClusterDependencies;

/* Free the cluster before its dependencies, even after a failure. */
int cluster_new(const ClusterDependencies *dependencies, Cluster **ret);
Cluster *cluster_free(Cluster *cluster);

/* Each reports a change on the node to the API server. They take NULL for no cluster. */
void cluster_send_event(Cluster *cluster, const Event *event);
void cluster_pods_changed(Cluster *cluster);
void cluster_node_changed(Cluster *cluster);

/* Reads the kubeconfig again, and registers the Node again if it was deleted. */
void cluster_reload(Cluster *cluster);

/* The "cluster" member of the control socket's status. */
json_t *cluster_status(const Cluster *cluster);

/* When the client certificate expires; 0 if there is none. */
usec_t cluster_certificate_expiry(const Cluster *cluster);
/* How many attempts to obtain a certificate have failed. */
uint64_t cluster_certificate_failures(const Cluster *cluster, CertificateType type);

/* NULL for a NULL cluster. */
ApiClient *cluster_api(const Cluster *cluster);
