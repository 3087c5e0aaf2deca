/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node as the whole agent sees it: its name, configuration, addresses, pressure and events. */
#pragma once

#include "api/ip-pair.h"
#include "api/service.h"
#include "config/config.h"
#include "node/address.h"
#include "node/event-log.h"
#include "node/machine.h"

/* What the agent has read from the API server about the node and its cluster. agent/cluster writes it. */
typedef struct ClusterState {
        bool is_synced;   /* the Node, its pods, the Services and the RuntimeClasses have all been listed */
        StringMap labels; /* of the Node object */
        TaintList taints;
        ServiceList services;
        /* The Node's status.addresses, if a cloud controller sets them. NULL until the Node has some. */
        json_t *addresses;
} ClusterState;

typedef struct NodeHandlers {
        void (*on_event)(void *userdata, const Event *event);
        Callback on_change; /* of something that the Node's status shows */
        Callback on_pressure_change;
        void *userdata;
} NodeHandlers;

typedef struct Node {
        sd_event *event;
        const char *name;
        const Config *config; /* replaced by a reload, so keep no pointer into it */
        const Machine *machine;
        NodeAddress *address;
        EventLog *events;
        const ClusterState *cluster; /* NULL on a standalone node */

        bool pods_listed;   /* the runtime has said which pods an earlier agent left there */
        bool shutting_down; /* the machine is being shut down */
        bool exiting;       /* the agent is about to exit, and asks nothing more of the runtime */

        /* When a threshold was last met. Monotonic: 0 for never, and USEC_INFINITY while one is met. */
        usec_t last_pressure[PRESSURE_COUNT];

        NodeHandlers handlers;
} Node;

/* Keeps the event for keelctl, and sends it to the API server if there is one. */
void node_event(const Node *node, const Event *event);
void node_changed(const Node *node);

/* The addresses that pods see as their host's: those from the cloud controller, or else node_local_ips(). */
IpPair node_ips(const Node *node);
/* Those of --node-ip, or else that of the default route's interface. */
IpPair node_local_ips(const Node *node);

/* Records that a threshold began or ceased to be met. last_met is monotonic, and 0 for never. */
void node_set_pressure(Node *node, Pressure pressure, bool is_met, usec_t last_met);
/* When the node's condition ends, unless a threshold is met again. Monotonic. */
usec_t node_pressure_until(const Node *node, Pressure pressure);
bool node_has_pressure(const Node *node, Pressure pressure);

/* Sends the kubelet's EvictionThresholdMet event. */
void node_event_threshold_met(const Node *node, Signal signal);
