/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory that the kernel lists as reclaimable, although it may not be: the inodes and directory entries that
 * open files, sockets and tmpfs pin, and dirty pages whose disk does not answer. */
#pragma once

#include "eviction/shortage.h"

/* The hard threshold, or else the soft one, or 0 if neither is set. Whether pinned memory matters is judged
 * relative to this amount. */
static inline int64_t pinned_scale(const Thresholds *thresholds) {
        return thresholds->hard ?: thresholds->soft;
}

/* The part of a cgroup's reclaimable slab that may be pinned. The rest is assumed to be the page cache's
 * index, buffer heads and inodes, which are reclaimed with the cache. */
int64_t slab_maybe_pinned(int64_t slab_bytes, int64_t cache_bytes);

/* No counter tells pinned slab from cached slab. So keelet tests: it asks the kernel to reclaim a pod's
 * memory, and what stays is pinned. That costs the pod its page cache, so the test waits until little cache
 * is left. These are the inputs for deciding when to test. */
typedef struct SlabTestInputs {
        usec_t now;
        int64_t headroom_bytes; /* the lesser of the tree's and the node's, without any of the pods' slab */
        int64_t growth_rate;
        int64_t untested_bytes, pinned_bytes; /* of all pods; untested_bytes excludes pinned_bytes */
} SlabTestInputs;

/* How long a pod's pinned slab is believed without another test. */
#define SLAB_TEST_LIFE_USEC (10 * USEC_PER_SEC)

/* *last holds the inputs just after the last test, and is zeroed before the first. */
bool slab_test_is_due(SlabTestInputs *last, const SlabTestInputs *inputs, const Thresholds *thresholds);

/* Zeroed, nothing is being written back. */
typedef struct Writeback {
        usec_t since;          /* when the dirty pages last fell, or their writeback began */
        int64_t highest_bytes; /* the most dirty pages since then */
        bool is_stuck;
} Writeback;

/* Records a reading, in which dirty_bytes includes writeback_bytes. Returns how much memory is not really
 * available, because it waits for a disk that makes no progress. */
int64_t writeback_update(Writeback *writeback, int64_t dirty_bytes, int64_t writeback_bytes,
                         const Thresholds *thresholds, usec_t now);

/* When another reading would tell whether writeback is stuck, or USEC_INFINITY. */
usec_t writeback_next_check(const Writeback *writeback);
