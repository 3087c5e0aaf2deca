/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates the parts of the agent that run pods, and passes each part's notifications to the others. The
 * servers, the configuration file and the process's signals are daemon.c's. */
#pragma once

#include "advice/advisor.h"
#include "cluster/cluster.h"
#include "eviction/disk/housekeeper.h"
#include "eviction/numa/monitor.h"
#include "manager/shutdown.h"
#include "standalone/standalone.h"

/* An Agent must not move in memory. agent_done() accepts a zeroed one. */
typedef struct Agent {
        Node node;
        EventLog events;
        ClusterState cluster_state;

        Runtime *runtime;
        CgroupTree *tree;
        History *history;
        Evictor *evictor;
        Advisor *advisor;
        PluginRegistry *plugins;
        ResourceManager *resources;
        CsiManager *csi;

        PodManager *manager;
        AssignedPods *assigned;
        Standalone *standalone;
        Cluster *cluster; /* NULL without a kubeconfig */

        Housekeeper *housekeeper;
        NumaMonitor *numa_monitor; /* may be NULL */
        NodeShutdown *shutdown;
} Agent;

/* Creates the parts, and adopts the pods that have a record. The arguments must outlive the agent, except
 * that agent_set_config() may replace the configuration. Logs its own failures. */
int agent_init(Agent *agent, sd_event *event, const Config *config, const Machine *machine,
               const char *node_name);
/* Leaves the pods running. */
void agent_done(Agent *agent);

/* The old configuration may be freed afterwards. */
void agent_set_config(Agent *agent, const Config *config);
/* Reads the manifest and policy directories, and takes logind's lock if the configuration asks for it. Call
 * it after agent_init(), and with each reload. */
int agent_load_sources(Agent *agent);
