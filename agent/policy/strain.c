/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/strain.h"

/* A window counts if it read back at least this much a second, and either stalled for a tenth of the time or
 * would turn its whole cache over within a minute. */
#define REFAULT_RATE_MIN MIB
#define STALL_SHARE_HEAVY 10
#define TURNOVER_USEC USEC_PER_MINUTE

#define CALM_USEC (5 * USEC_PER_SEC)
#define SUFFERING_USEC (5 * USEC_PER_SEC)

/* The system's services must also be held up, for a hundredth of the time. */
#define STALL_SHARE_SYSTEM 100

/* Without a count of distinct pages, a pod must have read back this many times its request. */
#define BLIND_REPEATS 3

static bool window_counts(const StrainWindow *window) {
        double seconds = (double) window->elapsed / USEC_PER_SEC,
               refaulted = (double) window->refaulted_bytes;

        return window->shared && refaulted > 0 && refaulted >= REFAULT_RATE_MIN * seconds &&
               (window->stall * STALL_SHARE_HEAVY >= window->elapsed ||
                refaulted * TURNOVER_USEC >= (double) window->cache_bytes * (double) window->elapsed);
}

void strain_update(Strain *strain, const StrainWindow *window, double distinct_share, int64_t most_bytes) {
        if (window_counts(window)) {
                strain->duration += window->elapsed;
                strain->stall += window->stall;
                strain->calm = 0;
                strain->refaulted_bytes += window->refaulted_bytes;
                strain->distinct_bytes =
                        (int64_t) ((double) strain->refaulted_bytes * MIN(distinct_share, 1));
        } else
                strain->calm += window->elapsed;

        if (strain->duration == 0 || strain->calm >= CALM_USEC || strain->distinct_bytes > most_bytes)
                *strain = (Strain){};
}

static bool is_lasting(const Strain *strain) {
        return strain->calm == 0 && strain->duration >= SUFFERING_USEC;
}

/* A file that is read once comes back once, however large it is. A working set comes back again. */
static bool repeats(const Strain *strain) {
        return strain->refaulted_bytes >= strain->distinct_bytes + strain->distinct_bytes / 2;
}

/* The count of distinct pages may be off by a sixteenth, and thrashing means that something is missing. */
static int64_t shortfall(int64_t wanted_bytes, Holding holding) {
        return MAX(wanted_bytes - holding.charged_bytes, wanted_bytes / 16);
}

int64_t strain_pod_shortfall(const Strain *strain, Holding holding, int64_t request_bytes) {
        int64_t wanted = holding.unreclaimable_bytes + strain->distinct_bytes;

        if (!is_lasting(strain) || holding.charged_bytes >= request_bytes)
                return 0;
        if (strain->distinct_bytes == 0)
                return strain->refaulted_bytes / BLIND_REPEATS >= request_bytes
                               ? shortfall(request_bytes, holding)
                               : 0;

        /* One that would thrash with all of its request has a case only if it has less than half. */
        if (!repeats(strain) ||
            (wanted - wanted / 8 > request_bytes && holding.charged_bytes >= request_bytes / 2))
                return 0;
        return shortfall(MIN(wanted, request_bytes), holding);
}

int64_t strain_system_shortfall(const Strain *strain, Holding holding) {
        int64_t cache_bytes = holding.charged_bytes - holding.unreclaimable_bytes;

        if (!is_lasting(strain) || strain->stall * STALL_SHARE_SYSTEM < strain->duration)
                return 0;
        if (strain->distinct_bytes == 0)
                return strain->stall * STALL_SHARE_HEAVY >= strain->duration
                               ? MAX(cache_bytes,
                                     strain->refaulted_bytes / (strain->duration / USEC_PER_SEC))
                               : 0;
        return repeats(strain) ? shortfall(holding.unreclaimable_bytes + strain->distinct_bytes, holding)
                               : 0;
}

/* Flajolet's estimate. It reads too high for less than a few items a register, far below what matters here.
 */
double sketch_estimate(const uint8_t *registers, size_t count) {
        double sum = 0, m = (double) count;

        for (size_t i = 0; i < count; i++)
                sum += 1 / (double) (UINT64_C(1) << MIN(registers[i], 63));
        return 0.7213 / (1 + 1.079 / m) * m * m / sum;
}
