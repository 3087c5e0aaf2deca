/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bodies of the control routes, as docs/control.md describes them. NULL when out of memory. */
#pragma once

#include "cluster/cluster.h"
#include "eviction/disk/housekeeper.h"
#include "standalone/sources.h"

typedef struct Listeners Listeners;
typedef struct Sampler Sampler;

/* What the server may look at. */
typedef struct NodeView {
        PodManager *manager;
        const Housekeeper *housekeeper;
        const Cluster *cluster; /* NULL without one */
        const FileReports *config;
        const Sources *sources;
        bool (*forget_file)(void *userdata, const char *path); /* as sources_forget(), but at once */
        void *userdata;
        Listeners *listeners;
        Sampler *sampler;
} NodeView;

json_t *report_status(const NodeView *view);
json_t *report_pod_details(const Pod *pod);
json_t *report_amounts(int64_t cpu_millis, int64_t memory_bytes);
