/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the routes of the control socket and the kubelet API may look at and call. */
#pragma once

#include "advice/advisor.h"
#include "cluster/cluster.h"
#include "eviction/disk/housekeeper.h"
#include "server/listeners.h"
#include "standalone/standalone.h"

typedef struct Sampler Sampler;
typedef struct VolumeStats VolumeStats;

/* The overheads that /metrics showed last. */
typedef struct OverheadCache {
        json_t *report;
        uint32_t containers_hash; /* see pods_hash_containers() */
        usec_t expires;
} OverheadCache;

typedef struct ServerContext {
        const NodeView *view;
        const PodManager *manager;
        Evictor *evictor;
        const History *history;
        Advisor *advisor;
        const Housekeeper *housekeeper;
        const ResourceManager *resources;
        const CsiManager *csi;
        Standalone *standalone;
        AssignedPods *assigned;
        const Cluster *cluster;    /* NULL without one */
        const FileReports *config; /* the problems of the configuration file and the flags */
        Listeners *listeners;
        Sampler *sampler;
        VolumeStats *volume_stats;
        OverheadCache *overheads;
        const json_t *flags;            /* from flags_parse() */
        usec_t started;                 /* realtime */
        int64_t n_pings, n_loop_checks; /* how often /healthz ran its "ping" and "syncloop" checks */
} ServerContext;
