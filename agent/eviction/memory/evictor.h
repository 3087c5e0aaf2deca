/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory eviction: a thread that watches memory, ranks the pods and kills. It works from its own table of
 * pods, and waits for no runtime, disk or event loop. It notifies the main thread afterwards. Call these
 * functions from the main thread. */
#pragma once

#include "eviction/history.h"
#include "eviction/memory/evictor-types.h"

/* With observes set, the evictor writes nothing to a pod's cgroup and saves no checkpoint. It decides and
 * records as usual, and acts as if each victim were terminating until the shortage ends.
 *
 * on_change, which may be NULL, is called after decisions were recorded, when a shortage began or ended, and
 * when the status's host_bytes changed. It runs ahead of the event loop's other work. */
int evictor_new(sd_event *event, History *history, bool observes, Callback on_change, void *userdata,
                Evictor **ret);
/* Every pod must have been unwatched. */
Evictor *evictor_free(Evictor *evictor);

/* Starts the thread, or changes its settings. The pod tree's cgroup must exist. */
int evictor_configure(Evictor *evictor, const EvictorSettings *settings);

typedef struct WatchRequest {
        const CgroupPath *cgroup;
        PodSpec *spec;
        bool in_cluster;
        const Eviction *eviction; /* set if the pod was evicted before it was watched */
} WatchRequest;

/* Adds a pod to the table. Keeps no pointer from the request. */
int evictor_watch(Evictor *evictor, const WatchRequest *request, EvictorPod **ret);
EvictorPod *evictor_unwatch(Evictor *evictor, EvictorPod *pod);

/* Updates the memory request and limit of a pod that was resized. */
void evictor_set_request(Evictor *evictor, EvictorPod *pod, PodSpec *spec);

/* Reads the swap limits of the pod's containers. Call it when a container has started or was resized. */
void evictor_read_swap_limits(Evictor *evictor, EvictorPod *pod);

/* Whether the pod was evicted; if so, *ret says why. The thread kills the pod when its grace period is over
 * or memory becomes critical. Until then, the caller should stop the pod gracefully. */
bool evictor_was_evicted(Evictor *evictor, const EvictorPod *pod, Eviction *ret);

/* Hands the thread a pod that was evicted elsewhere, to kill after its grace period. False if the pod is a
 * victim already. */
bool evictor_take_eviction(Evictor *evictor, EvictorPod *pod, const Eviction *eviction);

/* Has the thread kill a victim after this long at the latest. */
void evictor_shorten_grace(Evictor *evictor, EvictorPod *pod, usec_t grace);

/* Whether the pod's cgroup was removed. A new cgroup of the same name needs a new evictor_watch(). */
bool evictor_pod_is_orphaned(const EvictorPod *pod);

/* Reads the pod's unreclaimable memory. */
int64_t evictor_pod_usage(const EvictorPod *pod);

/* Whether the OOM killer has killed in this pod since the last call, or since evictor_watch(). */
bool evictor_pod_had_oom_kill(EvictorPod *pod);

typedef struct OomKill {
        ReclaimCause cause;
        int64_t limit_bytes; /* 0 if unknown */
} OomKill;

/* Finds the limit behind the last OOM kill in this pod. False if that cannot be told. */
bool evictor_last_oom_kill(Evictor *evictor, EvictorPod *pod, OomKill *ret);

EvictorStatus evictor_status(Evictor *evictor);

/* history_held_by(), for memory. */
json_t *evictor_held_by(const Evictor *evictor);

/* The memory of a pod or of the system's services. The pointers are valid until any pod is unwatched. */
typedef struct MemoryStats {
        PodName name; /* empty for the system's services */
        const CgroupPath *cgroup;
        Candidate candidate; /* its id rises with the index */
        ReclaimStats activity;
        bool is_ranked; /* the pod has processes, and has not been evicted */
} MemoryStats;

/* Reads the system's services and then every pod afresh, into an array that the caller frees. This neither
 * delays nor changes an eviction. */
int evictor_read_stats(Evictor *evictor, MemoryStats **ret, size_t *ret_count);
