/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/results.h"

#define EARLY_SECONDS_MAX 10

const char *const probe_kind_names[] = { "Startup", "Liveness", "Readiness", NULL };

usec_t probe_first_age(const ProbeSpec *probe, ProbeKind kind) {
        /* Nothing waits for a liveness probe to pass, so there is no gain in an early one. */
        return MAX(probe->initial_delay_seconds, kind == PROBE_LIVENESS ? probe->period_seconds : 0) *
               USEC_PER_SEC;
}

bool probe_is_early(const ProbeSpec *probe, usec_t age) {
        return age < MIN(probe->period_seconds, EARLY_SECONDS_MAX) * USEC_PER_SEC;
}

bool probe_streak_add(ProbeStreak *streak, const ProbeSpec *probe, bool passed) {
        *streak = (ProbeStreak){ passed, streak->passed == passed ? streak->length + 1 : 1 };
        return streak->length >= (passed ? probe->success_threshold : probe->failure_threshold);
}
