/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the node, its pods and their containers used at one time. A snapshot holds no pointer to a pod. */
#pragma once

#include "metrics/disk-io.h"
#include "metrics/network.h"
#include "metrics/usage.h"
#include "node/file-system.h"
#include "pod-state/view.h"

typedef enum SampleLevel {
        LEVEL_NODE,
        LEVEL_TREE,
        LEVEL_POD,
        LEVEL_CONTAINER,
} SampleLevel;

/* The usage of the node, the pod tree, a pod or a container. */
typedef struct CgroupSample {
        SampleLevel level;
        const char *namespace, *pod, *uid;  /* for a pod and its containers */
        const char *container, *id, *image; /* a pod has its sandbox's id and image */
        usec_t started;                     /* realtime */
        CgroupPath cgroup;                  /* a container's is its pod's until it is measured */
        const char *network_namespace;

        bool is_measured;   /* false if the cgroup has gone, or is not on the host */
        usec_t measured_at; /* monotonic */
        Usage usage;
        int64_t nano_cores;
        Interfaces interfaces;
        DiskIos disks;
        Psi psi[PSI_RESOURCE_COUNT];
} CgroupSample;

/* Optional parts of a snapshot, which cost extra. */
typedef enum SnapshotDetail {
        DETAIL_NETWORK = 1 << 0,
        DETAIL_RATES = 1 << 1, /* takes a second */
        DETAIL_DISKS = 1 << 2,
        DETAIL_IO = 1 << 3,
        DETAIL_PSI = 1 << 4,
        DETAIL_LIMITS = 1 << 5, /* see USAGE_LIMITS */
} SnapshotDetail;

typedef struct Snapshot {
        Arena arena;
        unsigned details;
        const char *node_name, *root_dir;
        Machine machine;
        ARRAY(CgroupSample) samples; /* the node first, and each pod before its containers */
        uint32_t containers_hash;    /* see pods_hash_containers() */

        usec_t time;     /* realtime */
        FileSystem disk; /* the one that holds root_dir */
        const char *disk_device;
        Availability pids;
} Snapshot;

/* Lists the pods and containers to measure. NULL when out of memory. */
Snapshot *snapshot_new(const NodeView *view, unsigned details);
Snapshot *snapshot_free(Snapshot *snapshot);

/* A WorkFunction that fills in the snapshot given as userdata. */
int snapshot_measure(void *userdata, Error *error);
