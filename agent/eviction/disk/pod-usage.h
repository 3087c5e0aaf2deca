/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's use of disks and PIDs: the usage that it is ranked by, the storage limit that it exceeds, and the
 * kubelet's messages for both. separate_imagefs says that images and writable layers have a file system of
 * their own. */
#pragma once

#include "eviction/decision.h"
#include "node/disk-usage.h"

typedef struct ContainerDiskUsage {
        DiskUsage layer, logs;
        bool is_running;
} ContainerDiskUsage;

typedef struct PodDiskUsage {
        const PodSpec *spec;
        ContainerDiskUsage *containers; /* parallel to the spec's containers */
        DiskUsage *volumes;             /* parallel to the spec's volumes */
        int64_t tasks;
} PodDiskUsage;

static inline bool signal_is_imagefs(Signal signal) {
        return signal == SIGNAL_IMAGEFS || signal == SIGNAL_IMAGEFS_INODES;
}

/* False for inodes and PIDs. */
static inline bool signal_counts_bytes(Signal signal) {
        return signal == SIGNAL_NODEFS || signal == SIGNAL_IMAGEFS;
}

/* Whether the volume counts towards the pod's local ephemeral storage: a configMap volume, or an emptyDir on
 * disk. This has nothing to do with "local" PersistentVolumes. */
bool volume_is_ephemeral_storage(const Volume *volume);
/* Whether the volume is on disk and has a sizeLimit. A tmpfs enforces its own size. */
bool volume_has_limit(const Volume *volume);

/* Whether any container has a limit on ephemeral-storage. The pod's logs, writable layers and local
 * ephemeral volumes together must then stay within the pod's aggregate limit plus its overhead. */
bool pod_has_ephemeral_storage_limit(const PodSpec *spec);
/* Whether the pod has such a limit, or an emptyDir on disk with a sizeLimit. */
bool pod_has_storage_limit(const PodSpec *spec);

/* The pod's usage and request for a disk or PID signal, but not for SIGNAL_STORAGE_LIMIT. The caller sets
 * the id and the priority. */
Candidate pod_disk_usage_candidate(const PodDiskUsage *usage, Signal signal, bool separate_imagefs);

/* For a disk signal: the part of pod_disk_usage_candidate()'s usage that is in writable layers. */
int64_t pod_disk_usage_in_layers(const PodDiskUsage *usage, Signal signal, bool separate_imagefs);

typedef struct ExceededLimit {
        int64_t usage, limit;
        char message[256];
} ExceededLimit;

/* Finds the first storage limit that the pod exceeds, checking in the kubelet's order. */
bool pod_disk_usage_exceeds_limit(const PodDiskUsage *usage, bool separate_imagefs, ExceededLimit *ret);

/* Writes the eviction message for a decision's victim. Returns the annotations for its event, or NULL when
 * out of memory. */
json_t *pod_disk_usage_describe(const PodDiskUsage *usage, const Decision *decision,
                                const EvictionConfig *config, char *message, size_t size);
