/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the advisor keeps about the node and each pod, for the files of this folder. */
#pragma once

#include "advice/containers.h"
#include "advice/context.h"
#include "advice/leak.h"
#include "advice/store.h"
#include "eviction/memory/evictor-sample.h"
#include "eviction/timeline.h"

/* A finding that lasts gets an event again after this long. */
#define EVENT_REPEAT_USEC (30 * USEC_PER_MINUTE)

typedef struct AdvisedContainer {
        StoredUsage *stored; /* NULL until the container was seen, or if the store is full */
        char *cgroup_name;   /* below the pod's cgroup; NULL while the container has none */
        ContainerReading reading;
        MemoryUse before_refaults; /* from before the pod's present run of refaults */
        int64_t cache_needed_bytes;

        /* What the last sample found. */
        int64_t peak_bytes, refaulted_bytes;
        bool has_ended;
        bool has_run_unseen; /* a run began and ended between two samples; see find_unseen_runs() */
        uint32_t links_hash; /* see log_links_hash() */

        Timeline usage;
        LeakTrend trend;
        usec_t leak_reported_at, reported_time_left;
} AdvisedContainer;

typedef struct AdvisedPod {
        TAILQ_ENTRY(AdvisedPod) pods;
        EvictorPod *watched;
        const CgroupPath *cgroup;
        PodSpec *spec;
        bool was_running; /* when it was first watched, so its memory.peak tells of an unknown time */

        PodSample sample, previous;
        PodSample at_reading; /* when the containers were last read */
        usec_t sampled_at, elapsed, read_at, refaults_since, stall_reported_at;
        Timeline usage, charged;

        uint64_t mapped_children; /* Children.signature when every container's cgroup was found; else 0 */
        StoredUsage *overhead;    /* of its RuntimeClass; may be NULL */
        int64_t overhead_bytes;   /* negative if unknown */

        size_t n_containers; /* one for each of spec->containers */
        AdvisedContainer containers[];
} AdvisedPod;

#define FOREACH_ADVISED_CONTAINER(container, pod)                       \
        for (typeof(*(pod)->containers) *container = (pod)->containers; \
             container < (pod)->containers + (pod)->n_containers; container++)

static inline const ContainerSpec *advised_container_spec(const AdvisedPod *pod,
                                                          const AdvisedContainer *container) {
        return &pod->spec->containers.items[container - pod->containers];
}

struct Advisor {
        AdvisorContext context;
        Store store;
        usec_t save_due;
        bool has_lru_gen; /* the kernel uses the multi-generational LRU */

        TAILQ_HEAD(, AdvisedPod) pods;
        LogLinks links; /* during a sample */

        NodeSample node;
        usec_t sampled_at;
        StoredUsage *reservation; /* may be NULL */
        Timeline headroom;
        Timeline host_usage, host_charged; /* of everything but the pods */
};

/* advisor-pod.c */

/* Adds the pod to the advisor's list. NULL when out of memory. */
AdvisedPod *advised_pod_new(Advisor *advisor, EvictorPod *watched, const CgroupPath *cgroup, PodSpec *spec);
/* Neither releases the pod's histories nor takes it off the advisor's list. */
void advised_pod_free(AdvisedPod *pod);
void advised_pod_set_spec(AdvisedPod *pod, PodSpec *spec);

/* Adds the time since the last call to the pod's histories and timelines. Unless always is set, the
 * containers are read only if the pod's memory has moved. */
void advised_pod_sample(Advisor *advisor, AdvisedPod *pod, bool always, usec_t now);

/* Adds a stretch to a container's history, which is looked up if need be. */
void advised_container_add(Advisor *advisor, const AdvisedPod *pod, AdvisedContainer *container,
                           const UsagePeriod *stretch, usec_t now);

/* The container that has or had this child of the pod's cgroup, or NULL. */
AdvisedContainer *advised_pod_find_owner(Advisor *advisor, AdvisedPod *pod, const char *child);

/* The container whose usage has risen most in its timeline, or NULL if none has by a mebibyte. */
AdvisedContainer *advised_pod_growing_container(AdvisedPod *pod);

/* advisor-findings.c */

/* Reports the OOM kill, the stall or the leaks that the pod's last sample shows. */
void advisor_examine(Advisor *advisor, AdvisedPod *pod, usec_t now);

/* A "timeline" with the headroom, the subject, which may be NULL, and what rose most. */
json_t *advisor_timeline(const Advisor *advisor, AdvisedPod *subject, bool with_cache);
