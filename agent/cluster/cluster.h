/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes this machine a Node of a Kubernetes cluster. */
#pragma once

#include "kube-client/client.h"
#include "manager/manager.h"

typedef struct Cluster Cluster;

/* The manager needs the link and the cluster needs the manager, so both are set up and torn down in two
 * steps: new, the manager, start; stop, the manager, free. The last two take NULL. */
Cluster *cluster_new(sd_event *event);
ClusterLink *cluster_link(Cluster *cluster);
int cluster_start(Cluster *cluster, PodManager *manager);
void cluster_stop(Cluster *cluster);
Cluster *cluster_free(Cluster *cluster);

/* Reads the kubeconfig again, and registers the Node again if it was deleted. */
void cluster_reload(Cluster *cluster);

/* For the control socket. */
json_t *cluster_status(const Cluster *cluster);

/* Of the client certificate; 0 if there is none. */
usec_t cluster_certificate_expiry(const Cluster *cluster);

/* NULL for a NULL cluster. */
ApiClient *cluster_api(const Cluster *cluster);
