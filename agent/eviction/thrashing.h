/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Detects a squeeze: a cgroup keeps reading back pages that were reclaimed because the pod tree or the
 * machine was full ("shared reclaim"). Also estimates how much memory would end that. */
#pragma once

#include "base/clock.h"

/* What happened to a pod, or to the system's services, between two checks. */
typedef struct ThrashingWindow {
        usec_t elapsed, stall;
        int64_t refaulted_bytes;
        int64_t cache_bytes; /* at the end of the window */
        bool shared;         /* the pages were lost to shared reclaim, and not to the pod's own limit */

        usec_t io_stall;
        int64_t active_bytes;       /* the refaulted bytes that had been in use before they were reclaimed */
        int64_t cache_change_bytes; /* negative if the cache shrank */
        bool is_last_cache; /* without the cache of thrashing pods, the hard threshold would be met */
} ThrashingWindow;

/* One unbroken period of thrashing. Zeroed, the cgroup is not thrashing. */
typedef struct Thrashing {
        usec_t duration, stall;
        usec_t calm; /* the time since the last window with thrashing */
        int64_t refaulted_bytes;
        /* The refaulted bytes, counting each page once; 0 if the sensor cannot tell. */
        int64_t distinct_bytes;
        usec_t io_stall;
        /* For how long the cgroup has been waiting for pages that it was using, and getting no memory back,
         * while the kernel had no other cache to reclaim. */
        usec_t starved;
} Thrashing;

/* Adds a window. distinct_share is the fraction of the period's refaults that were the first of their page,
 * or 0 if unknown. A working set above most_bytes could never be satisfied, and ends the period. */
void thrashing_update(Thrashing *thrashing, const ThrashingWindow *window, double distinct_share,
                      int64_t most_bytes);

typedef struct ChargedMemory {
        int64_t charged_bytes, unreclaimable_bytes;
} ChargedMemory;

/* How much more memory a squeezed pod needs. 0 if the pod is not thrashing, or thrashes only because its
 * request is too small. */
int64_t thrashing_pod_shortfall(const Thrashing *thrashing, ChargedMemory memory, int64_t request_bytes);

/* The same for the system's services, which have no request. */
int64_t thrashing_system_shortfall(const Thrashing *thrashing, ChargedMemory memory);

/* How many distinct items a HyperLogLog sketch of this many registers has seen. */
double sketch_estimate(const uint8_t *registers, size_t count);
