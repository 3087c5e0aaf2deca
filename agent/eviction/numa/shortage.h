/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether some NUMA nodes are too short of memory for the containers that are pinned to them. No I/O.
 *
 * Other containers go on to another NUMA node when one is full, so a full node is no shortage by itself. A
 * pinned container cannot, and the kernel's OOM killer runs although the machine has room. */
#pragma once
#include "base/cpuset.h"
#include "eviction/decision.h"

/* What is free or reclaimable by the text of a NUMA node's meminfo. */
int64_t numa_meminfo_available(const char *meminfo);

/* A cgroup's anonymous and shared memory on the nodes with these ids, by the text of
 * its memory.numa_stat. */
int64_t numa_stat_unreclaimable(const char *stat, const CpuSet *ids);

typedef struct NumaObservation {
        int64_t available_bytes;
        int64_t unused_request_bytes; /* how much more the pinned containers have requested than they use */
        int64_t machine_bytes;
} NumaObservation;

/* The nodes need the hard threshold of memory.available, but no more than those unused requests. */
int64_t numa_threshold(const NumaObservation *observed, const EvictionConfig *config);

/* Prepares a decision, without its pods, in which the NUMA nodes stand for the whole node. */
Decision numa_decision(const NumaObservation *observed, const EvictionConfig *config, usec_t now);

/* Completes a pod's candidate, given how much of its usage is on the nodes. Returns false if the pod is not
 * to be evicted for them: it has nothing there, or is within its request. */
bool numa_complete_candidate(Candidate *candidate, int64_t bytes_on_nodes);
