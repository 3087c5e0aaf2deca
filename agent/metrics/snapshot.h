/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the node, its pods and their containers were using at one time. It holds no pointer to any of them.
 */
#pragma once

#include "metrics/network.h"
#include "metrics/usage.h"
#include "node/file-system.h"
#include "pod-state/view.h"

typedef enum Level {
        LEVEL_NODE,
        LEVEL_TREE,
        LEVEL_POD,
        LEVEL_CONTAINER,
} Level;

typedef struct Consumer {
        Level level;
        const char *namespace, *pod, *uid;  /* for a pod and its containers */
        const char *container, *id, *image; /* a pod has its sandbox's id and image */
        usec_t started;                     /* realtime */
        CgroupPath cgroup;                  /* a container's is its pod's until it is measured */
        const char *network_namespace;

        bool is_measured;   /* not if it has gone, or has no cgroup on the host */
        usec_t measured_at; /* monotonic */
        Usage usage;
        int64_t nano_cores;
        Interfaces interfaces;
} Consumer;

/* What costs extra. */
typedef enum Detail {
        DETAIL_NETWORK = 1 << 0,
        DETAIL_RATES = 1 << 1, /* takes a second */
        DETAIL_DISKS = 1 << 2,
} Detail;

typedef struct Snapshot {
        Arena arena;
        unsigned details;
        const char *node_name, *root_dir;
        Machine machine;
        ARRAY(Consumer) consumers; /* the node first, and each pod before its containers */

        usec_t time; /* realtime */
        FileSystem disk;
        Availability pids;
} Snapshot;

/* Takes note of who is there. NULL when out of memory. */
Snapshot *snapshot_new(const NodeView *view, unsigned details);
Snapshot *snapshot_free(Snapshot *snapshot);

/* A WorkFunction, which reads the figures. */
int snapshot_measure(void *userdata, Error *error);
