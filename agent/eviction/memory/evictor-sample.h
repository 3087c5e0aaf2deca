/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Readings of single pods, for the evictor's subscriber. The eviction thread says when they are due, in
 * rounds that it runs anyway, so an idle node gets no wake-up for them. Call these functions from the main
 * thread. */
#pragma once

#include "eviction/memory/evictor-types.h"
#include "keelet/sensor.h"

/* Call it before any pod is watched, and with NULL once the subscriber is gone. */
int evictor_subscribe(Evictor *evictor, const EvictorSubscriber *subscriber);

typedef struct PodSample {
        ChargedMemory memory; /* both 0 once the cgroup is gone */
        int64_t peak_bytes;   /* the most unreclaimable memory that was read since the last sample */
        bool may_swap;
        ReclaimStats reclaim;
        /* Of the refaults since evictor_reset_refaults(), the share that were the first of their page. 0 if
         * unknown. */
        double distinct_share;

        /* Totals. With the sensor's help a kill is counted just before it happens. Otherwise each of a
         * container's processes counts, once it is dead. */
        LimitHits own_limits;
        bool has_sensed_kills;
        char oom_child[CHILD_NAME_SIZE]; /* the cgroup below the pod's that held the last victim, or "" */
} PodSample;

/* False, with nothing read, if nothing was charged to the pod since its last sample and always is
 * not set. */
bool evictor_sample_pod(Evictor *evictor, EvictorPod *pod, bool always, PodSample *ret);
void evictor_reset_refaults(EvictorPod *pod);

typedef struct NodeSample {
        int64_t headroom_bytes; /* of the scope that has less */
        int64_t threshold_bytes;
        int64_t reserved_bytes; /* systemReserved plus kubeReserved */
        /* What cannot be reclaimed outside the pods: now, and at most since the last sample. */
        int64_t host_bytes, host_peak_bytes;
        MemoryUse services; /* system.slice */
} NodeSample;

/* False until the evictor has measured the node. */
bool evictor_sample_node(Evictor *evictor, NodeSample *ret);
