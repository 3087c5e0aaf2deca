/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/thrashing.h"

/* A window counts if the cgroup lost a tenth of the time while it read back at least what the slowest disk
 * delivers. On a disk that is too fast for a stall, it counts if the cgroup read back a mebibyte a second
 * and would turn its whole cache over within a minute. */
#define SLOW_DISK_RATE (200 * KIB)
#define FAST_DISK_RATE MIB
#define STALL_SHARE_HEAVY 10
#define TURNOVER_USEC USEC_PER_MINUTE

#define CALM_USEC (5 * USEC_PER_SEC)
#define SQUEEZE_MIN_USEC (5 * USEC_PER_SEC)
/* How long a pod must have been starved: if it has lost half of the time, and otherwise. */
#define STARVED_HALF_MIN_USEC USEC_PER_SEC
#define STARVED_MIN_USEC (2 * USEC_PER_SEC)

/* The system's services must also be stalled, for a hundredth of the time. */
#define STALL_SHARE_SYSTEM 100

/* Without a count of distinct pages, a pod must have read back this many times its request. */
#define REPEATS_WITHOUT_SKETCH 3

static bool reads_back(const ThrashingWindow *window, int64_t rate) {
        return window->shared && window->refaulted_bytes > 0 &&
               (double) window->refaulted_bytes * USEC_PER_SEC >= (double) rate * (double) window->elapsed;
}

/* The kernel counts the wait for a refault as a memory stall only if the page had been active, and with the
 * multi-generational LRU seldom even then. It always counts it as a stall on the disk. But those have many
 * other causes, so they count only when memory is evidently short. */
static usec_t io_stall(const ThrashingWindow *window) {
        return window->is_last_cache ? window->io_stall : 0;
}

static bool loses_time(const ThrashingWindow *window) {
        return reads_back(window, SLOW_DISK_RATE) &&
               MAX(window->stall, io_stall(window)) * STALL_SHARE_HEAVY >= window->elapsed;
}

static bool window_counts(const ThrashingWindow *window) {
        return loses_time(window) || (reads_back(window, FAST_DISK_RATE) &&
                                      (double) window->refaulted_bytes * TURNOVER_USEC >=
                                              (double) window->cache_bytes * (double) window->elapsed);
}

/* This tells a working set from a single pass over a file without waiting for a page to come back twice,
 * which on a slow disk takes minutes. */
static bool is_starved(const ThrashingWindow *window) {
        return loses_time(window) && window->is_last_cache &&
               window->active_bytes >= window->refaulted_bytes / 2 &&
               window->cache_change_bytes < window->refaulted_bytes / 2;
}

void thrashing_update(Thrashing *thrashing, const ThrashingWindow *window, double distinct_share,
                      int64_t most_bytes) {
        thrashing->starved = is_starved(window) ? thrashing->starved + window->elapsed : 0;
        if (window_counts(window)) {
                thrashing->duration += window->elapsed;
                thrashing->stall += window->stall;
                thrashing->io_stall += io_stall(window);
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

static bool has_starved_long_enough(const Thrashing *thrashing) {
        bool has_lost_half = 2 * MAX(thrashing->stall, thrashing->io_stall) >= thrashing->duration;

        return thrashing->starved >= (has_lost_half ? STARVED_HALF_MIN_USEC : STARVED_MIN_USEC);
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
        bool is_counted = thrashing->distinct_bytes > 0;

        /* A pod that would thrash even with all of its request counts as squeezed only if it has less than
         * half of that. */
        if (memory.charged_bytes >= request_bytes ||
            (is_counted && wanted - wanted / 8 > request_bytes && memory.charged_bytes >= request_bytes / 2))
                return 0;
        if (is_lasting(thrashing) && is_counted && repeats(thrashing))
                return shortfall(MIN(wanted, request_bytes), memory);

        /* The size of the working set is not known, so the request stands in for it. */
        if (has_starved_long_enough(thrashing) ||
            (is_lasting(thrashing) && !is_counted &&
             thrashing->refaulted_bytes / REPEATS_WITHOUT_SKETCH >= request_bytes))
                return shortfall(request_bytes, memory);
        return 0;
}

int64_t thrashing_system_shortfall(const Thrashing *thrashing, ChargedMemory memory) {
        int64_t cache_bytes = memory.charged_bytes - memory.unreclaimable_bytes;

        if (!is_lasting(thrashing) ||
            MAX(thrashing->stall, thrashing->io_stall) * STALL_SHARE_SYSTEM < thrashing->duration)
                return 0;
        if (thrashing->distinct_bytes == 0)
                return thrashing->stall * STALL_SHARE_HEAVY >= thrashing->duration
                               ? MAX(cache_bytes,
                                     thrashing->refaulted_bytes / (thrashing->duration / USEC_PER_SEC))
                               : 0;
        return repeats(thrashing) ? shortfall(memory.unreclaimable_bytes + thrashing->distinct_bytes, memory)
                                  : 0;
}

/* Flajolet's estimate is too high below a few items per register, which a file of large folios may well be.
 * There the result is how many items it takes, on average, to fill as many registers. */
double sketch_estimate(const uint8_t *registers, size_t count) {
        double sum = 0, m = (double) count, to_fill = 0, estimate;
        size_t n_empty = count;

        for (size_t i = 0; i < count; i++) {
                sum += 1 / (double) (UINT64_C(1) << MIN(registers[i], 63));
                if (registers[i] > 0)
                        to_fill += m / (double) n_empty--;
        }
        estimate = 0.7213 / (1 + 1.079 / m) * m * m / sum;
        return estimate <= 2.5 * m && n_empty > 0 ? MAX(to_fill, 1) : estimate;
}
