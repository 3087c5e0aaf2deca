/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who suffers from shared reclaim, and how much memory would end that. */
#pragma once

#include "base/clock.h"

/* What happened to a pod, or to the system's services, between two looks. */
typedef struct ThrashingWindow {
        usec_t elapsed, stall;
        int64_t refaulted_bytes;
        int64_t cache_bytes; /* at its end */
        bool shared;         /* its pages went because the pod tree or the machine was full */
} ThrashingWindow;

/* One unbroken spell of reading back what shared reclaim took. Zeroed, there is none. */
typedef struct Thrashing {
        usec_t duration, stall;
        usec_t calm; /* since the last window that counted */
        int64_t refaulted_bytes;
        int64_t distinct_bytes; /* of those, counting each page once; 0 if the sensor cannot tell */
} Thrashing;

/* distinct_share is the part of the spell's refaults that were the first of their page, or 0 if unknown.
 * A working set above most_bytes is of no interest, and ends the spell. */
void thrashing_update(Thrashing *thrashing, const ThrashingWindow *window, double distinct_share,
                      int64_t most_bytes);

typedef struct Holding {
        int64_t charged_bytes, unreclaimable_bytes;
} Holding;

/* How much more memory a suffering pod is owed; 0 if it does not suffer, or only for asking too little. */
int64_t thrashing_pod_shortfall(const Thrashing *thrashing, Holding holding, int64_t request_bytes);

/* The same for the system's services, which have no request. */
int64_t thrashing_system_shortfall(const Thrashing *thrashing, Holding holding);

/* How many distinct items a HyperLogLog sketch of this many registers has seen. */
double sketch_estimate(const uint8_t *registers, size_t count);
