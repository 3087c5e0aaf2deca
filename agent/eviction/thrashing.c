/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/thrashing.h"

/* A window counts if it read back at least this much a second, and either stalled for a tenth of the time or
 * would turn its whole cache over within a minute. */
#define REFAULT_RATE_MIN MIB
#define STALL_SHARE_HEAVY 10
#define TURNOVER_USEC USEC_PER_MINUTE

#define CALM_USEC (5 * USEC_PER_SEC)
#define SQUEEZE_MIN_USEC (5 * USEC_PER_SEC)

/* The system's services must also be stalled, for a hundredth of the time. */
#define STALL_SHARE_SYSTEM 100

/* Without a count of distinct pages, a pod must have read back this many times its request. */
#define REPEATS_WITHOUT_SKETCH 3

static bool window_counts(const ThrashingWindow *window) {
        double seconds = (double) window->elapsed / USEC_PER_SEC,
               refaulted = (double) window->refaulted_bytes;

        return window->shared && refaulted > 0 && refaulted >= REFAULT_RATE_MIN * seconds &&
               (window->stall * STALL_SHARE_HEAVY >= window->elapsed ||
                refaulted * TURNOVER_USEC >= (double) window->cache_bytes * (double) window->elapsed);
}

void thrashing_update(Thrashing *thrashing, const ThrashingWindow *window, double distinct_share,
                      int64_t most_bytes) {
        if (window_counts(window)) {
                thrashing->duration += window->elapsed;
                thrashing->stall += window->stall;
                thrashing->calm = 0;
                thrashing->refaulted_bytes += window->refaulted_bytes;
                thrashing->distinct_bytes =
                        (int64_t) ((double) thrashing->refaulted_bytes * MIN(distinct_share, 1));
        } else
                thrashing->calm += window->elapsed;

        if (thrashing->duration == 0 || thrashing->calm >= CALM_USEC ||
            thrashing->distinct_bytes > most_bytes)
                *thrashing = (Thrashing){};
}

static bool is_lasting(const Thrashing *thrashing) {
        return thrashing->calm == 0 && thrashing->duration >= SQUEEZE_MIN_USEC;
}

/* A file that is read once comes back once, however large it is. A working set comes back again. */
static bool repeats(const Thrashing *thrashing) {
        return thrashing->refaulted_bytes >= thrashing->distinct_bytes + thrashing->distinct_bytes / 2;
}

/* The count of distinct pages may be off by a sixteenth, and thrashing means that something is missing. */
static int64_t shortfall(int64_t wanted_bytes, ChargedMemory memory) {
        return MAX(wanted_bytes - memory.charged_bytes, wanted_bytes / 16);
}

int64_t thrashing_pod_shortfall(const Thrashing *thrashing, ChargedMemory memory, int64_t request_bytes) {
        int64_t wanted = memory.unreclaimable_bytes + thrashing->distinct_bytes;

        if (!is_lasting(thrashing) || memory.charged_bytes >= request_bytes)
                return 0;
        if (thrashing->distinct_bytes == 0)
                return thrashing->refaulted_bytes / REPEATS_WITHOUT_SKETCH >= request_bytes
                               ? shortfall(request_bytes, memory)
                               : 0;

        /* A pod that would thrash even with all of its request counts as squeezed only if it has less than
         * half of that. */
        if (!repeats(thrashing) ||
            (wanted - wanted / 8 > request_bytes && memory.charged_bytes >= request_bytes / 2))
                return 0;
        return shortfall(MIN(wanted, request_bytes), memory);
}

int64_t thrashing_system_shortfall(const Thrashing *thrashing, ChargedMemory memory) {
        int64_t cache_bytes = memory.charged_bytes - memory.unreclaimable_bytes;

        if (!is_lasting(thrashing) || thrashing->stall * STALL_SHARE_SYSTEM < thrashing->duration)
                return 0;
        if (thrashing->distinct_bytes == 0)
                return thrashing->stall * STALL_SHARE_HEAVY >= thrashing->duration
                               ? MAX(cache_bytes,
                                     thrashing->refaulted_bytes / (thrashing->duration / USEC_PER_SEC))
                               : 0;
        return repeats(thrashing) ? shortfall(memory.unreclaimable_bytes + thrashing->distinct_bytes, memory)
                                  : 0;
}

/* Flajolet's estimate. It is too high below a few items per register, far less than matters here. */
double sketch_estimate(const uint8_t *registers, size_t count) {
        double sum = 0, m = (double) count;

        for (size_t i = 0; i < count; i++)
                sum += 1 / (double) (UINT64_C(1) << MIN(registers[i], 63));
        return 0.7213 / (1 + 1.079 / m) * m * m / sum;
}
