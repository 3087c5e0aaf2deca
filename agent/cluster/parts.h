/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of a Cluster, each in the file of its name. Every free function takes NULL. */
#pragma once

#include "cluster/assignment.h"
#include "cluster/cluster.h"
#include "kube-client/watch.h"

#define RESOURCE_API "/apis/resource.k8s.io/v1"

typedef struct Registration Registration;
typedef struct NodeReport NodeReport;
typedef struct Lease Lease;
typedef struct Certificates Certificates;
typedef struct Catalog Catalog;
typedef struct RemotePods RemotePods;
typedef struct PodReport PodReport;
typedef struct Mirrors Mirrors;
typedef struct Slices Slices;
typedef struct Events Events;

struct Cluster {
        sd_event *event;
        PodManager *manager;
        AssignedPods *assigned;
        ClusterState *state;
        const Node *node;
        Runtime *runtime;
        const Devices *devices;
        TimerHandler on_classes_change;
        void *userdata;
        ApiClient *api;

        char *node_uid; /* NULL while there is no Node */
        LIST_HEAD(, CachedObject) objects;
        LIST_HEAD(, ClaimFetch) claim_fetches;

        Registration *registration;
        NodeReport *node_report;
        Lease *lease;
        Certificates *certificates;
        Catalog *catalog;
        RemotePods *pods;
        PodReport *pod_report;
        Mirrors *mirrors;
        Slices *slices;
        Events *events;
};

/* Whether there is a server to write to, and a Node to write as. */
static inline bool cluster_is_joined(const Cluster *cluster) {
        return cluster->node_uid && api_is_up(cluster->api);
}

/* For when the connection or the Node came or went, or a first list arrived. */
void cluster_progressed(Cluster *cluster);

/* The Node as an owner, for ownerReferences. */
json_t *cluster_owner_references(const Cluster *cluster, bool controller);

int registration_new(Cluster *cluster, Registration **ret);
Registration *registration_free(Registration *registration);
void registration_renew(Registration *registration);
/* Why there is no Node, if that is known. */
const char *registration_problem(const Registration *registration);

int node_report_new(Cluster *cluster, NodeReport **ret);
NodeReport *node_report_free(NodeReport *report);
void node_report_soon(NodeReport *report);
/* Takes in the Node as the server has it. */
void node_report_observe(NodeReport *report, const json_t *node);

int certificates_new(Cluster *cluster, Certificates **ret);
Certificates *certificates_free(Certificates *certificates);
void certificates_check_soon(Certificates *certificates);
/* A string, or NULL if the client certificate is in order. */
json_t *certificates_problem(const Certificates *certificates);
usec_t certificates_client_expiry(const Certificates *certificates);

int lease_new(Cluster *cluster, Lease **ret);
Lease *lease_free(Lease *lease);
void lease_renew_now(Lease *lease);

/* The cluster's Services and RuntimeClasses, . */
int catalog_new(Cluster *cluster, Catalog **ret);
Catalog *catalog_free(Catalog *catalog);
bool catalog_is_listed(const Catalog *catalog);

/* Statuses, and the deletions that follow them. */
int pod_report_new(Cluster *cluster, PodReport **ret);
PodReport *pod_report_free(PodReport *report);
void pod_report_soon(PodReport *report);

int mirrors_new(Cluster *cluster, Mirrors **ret);
Mirrors *mirrors_free(Mirrors *mirrors);
void mirrors_check_soon(Mirrors *mirrors);

int slices_new(Cluster *cluster, Slices **ret);
Slices *slices_free(Slices *slices);
void slices_check_soon(Slices *slices);

int events_new(Cluster *cluster, Events **ret);
Events *events_free(Events *events);
void events_add_for_pod(Events *events, const Event *event);
void events_add_for_node(Events *events, EventType type, const char *reason, const char *message);
void events_resume(Events *events);
