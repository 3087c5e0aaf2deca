/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a pod takes of disks and process ids: how that ranks it, which limit it breaks, and the kubelet's
 * words for both. "separate" says that images and writable layers have a file system of their own. */
#pragma once

#include "eviction/decision.h"
#include "node/disk-usage.h"

typedef struct ContainerDiskUsage {
        DiskUsage layer, logs;
        bool is_running;
} ContainerDiskUsage;

typedef struct PodDiskUsage {
        const PodSpec *spec;
        ContainerDiskUsage *containers; /* parallel to the spec's */
        DiskUsage *volumes;             /* likewise */
        int64_t tasks;
} PodDiskUsage;

static inline bool signal_is_imagefs(Signal signal) {
        return signal == SIGNAL_IMAGEFS || signal == SIGNAL_IMAGEFS_INODES;
}

/* Of a file system. */
static inline bool signal_counts_bytes(Signal signal) {
        return signal == SIGNAL_NODEFS || signal == SIGNAL_IMAGEFS;
}

/* Whether it counts as the pod's use of the node's file system. */
bool volume_is_local(const Volume *volume);
/* On disk. A tmpfs enforces its own size. */
bool volume_has_limit(const Volume *volume);

/* Whether any container has a limit on ephemeral-storage, which makes all the pod's use count. */
bool pod_has_total_limit(const PodSpec *spec);
bool pod_has_storage_limit(const PodSpec *spec);

/* With its usage and request for a signal that has thresholds. The id and the priority are the caller's to
 * set. */
Candidate pod_disk_usage_candidate(const PodDiskUsage *usage, Signal signal, bool separate);

/* How much of that usage is in writable layers. */
int64_t pod_disk_usage_in_layers(const PodDiskUsage *usage, Signal signal, bool separate);

typedef struct Overrun {
        int64_t usage, limit;
        char message[256];
} Overrun;

/* The first limit that is broken, in the kubelet's order. */
bool pod_disk_usage_find_overrun(const PodDiskUsage *usage, bool separate, Overrun *ret);

/* Words the eviction of a decision's victim, and returns the annotations for its event, or NULL when out of
 * memory. */
json_t *pod_disk_usage_describe(const PodDiskUsage *usage, const Decision *decision,
                                const EvictionConfig *config, char *message, size_t size);
