/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Corrects the rule that page cache can be reclaimed and anonymous memory cannot: memory.min keeps page
 * cache from being reclaimed, and swap lets anonymous memory go. */
#pragma once

#include "cgroup/memory.h"

/* Sums over some pods that have memory.min, and whose parent's memory.min is the sum of theirs. */
typedef struct MinProtected {
        int64_t min_bytes, charged_bytes, unreclaimable_bytes;
        int64_t kept_bytes; /* reclaimable memory that the pods' own values protect */
} MinProtected;

void min_protected_add(MinProtected *sums, const MemoryUse *use, int64_t min_bytes);

/* How much of the pods' reclaimable memory the kernel will not reclaim for a limit above their parent. What
 * one of them leaves unused of its memory.min protects the others. */
int64_t min_protected_bytes(const MinProtected *sums);

/* The limits on swap of a pod's containers. Zeroed, the pod gets no swap. */
typedef struct SwapLimits {
        int64_t n_containers;
        int64_t least_bytes, most_bytes; /* of their memory.swap.max */
} SwapLimits;

SwapLimits swap_limits_read(const CgroupPath *pod);

/* How much more of a pod can certainly be swapped out, counting only what it uses above its request. */
int64_t swappable_bytes(const MemoryUse *use, int64_t swap_current_bytes, const SwapLimits *limits,
                        int64_t request_bytes);
