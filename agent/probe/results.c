/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/results.h"

#define EARLY_SECONDS_MAX 10
/* From this period on, the one shift of up to half a second is at most a tenth of a period. */
#define ALIGNED_PERIOD_SECONDS_MIN 5

const char *const probe_kind_names[] = { "Startup", "Liveness", "Readiness", NULL };

usec_t probe_first_age(const ProbeSpec *probe, ProbeKind kind) {
        /* Nothing waits for a liveness probe to pass, so there is no gain in an early one. */
        return MAX(probe->initial_delay_seconds, kind == PROBE_LIVENESS ? probe->period_seconds : 0) *
               USEC_PER_SEC;
}

bool probe_is_early(const ProbeSpec *probe, usec_t age) {
        return age < MIN(probe->period_seconds, EARLY_SECONDS_MAX) * USEC_PER_SEC;
}

usec_t probe_next_time(const ProbeSpec *probe, usec_t began, bool passed) {
        usec_t next = began + probe->period_seconds * USEC_PER_SEC;

        /* Commands are costly to start, and many at once could run into their timeouts. */
        if (!passed || probe->period_seconds < ALIGNED_PERIOD_SECONDS_MIN ||
            probe->handler.type == HANDLER_EXEC)
                return next;
        return (next + USEC_PER_SEC / 2) / USEC_PER_SEC * USEC_PER_SEC;
}

bool probe_streak_add(ProbeStreak *streak, const ProbeSpec *probe, bool passed) {
        *streak = (ProbeStreak){ passed, streak->passed == passed ? streak->length + 1 : 1 };
        return streak->length >= (passed ? probe->success_threshold : probe->failure_threshold);
}
