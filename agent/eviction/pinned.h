/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory that the kernel lists as reclaimable, although it may not be: the inodes and directory entries that
 * open files, sockets and tmpfs pin, and dirty pages whose disk does not answer. */
#pragma once

#include "eviction/shortage.h"

/* The threshold that the amounts below scale with. 0 if there is none. */
static inline int64_t pinned_scale(const Levels *levels) {
        return levels->hard ?: levels->soft;
}

/* The part of a cgroup's reclaimable slab that may be pinned. Page cache has an index, buffer heads and
 * inodes, which go with it. */
int64_t slab_in_doubt(int64_t slab_bytes, int64_t cache_bytes);

/* No counter tells pinned slab from cached slab. A test does: the kernel is asked to reclaim a pod's memory,
 * and what stays is pinned. That costs the pod its page cache, so it waits until little of that is left. */
typedef struct SlabFacts {
        usec_t now;
        int64_t headroom_bytes; /* the lesser of the tree's and the node's, without any of the pods' slab */
        int64_t growth_rate;
        int64_t doubtful_bytes, pinned_bytes; /* of all pods; the first does not include the second */
} SlabFacts;

/* How long a pod's pinned slab is believed without another test. */
#define SLAB_TEST_LIFE_USEC (10 * USEC_PER_SEC)

/* last holds the facts after the last test, and is zeroed before the first. */
bool slab_test_is_due(SlabFacts *last, const SlabFacts *facts, const Levels *levels);

/* Zeroed, nothing is being written back. */
typedef struct Writeback {
        usec_t since;          /* when the dirty pages last fell, or their writeback began */
        int64_t highest_bytes; /* since then */
        bool is_stuck;
} Writeback;

/* Takes in a reading, in which dirty_bytes includes writeback_bytes. Returns how much of the headroom is
 * not there, because it waits for a disk that makes no progress. */
int64_t writeback_update(Writeback *writeback, int64_t dirty_bytes, int64_t writeback_bytes,
                         const Levels *levels, usec_t now);

/* When another reading would tell whether it is stuck, or USEC_INFINITY. */
usec_t writeback_next_look(const Writeback *writeback);
