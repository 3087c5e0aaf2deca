/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When a probe first runs, and when its results reach successThreshold or failureThreshold. */
#pragma once

#include "api/pod/handler.h"

/* "Startup", "Liveness" and "Readiness". */
extern const char *const probe_kind_names[];

/* A series of equal results. A zeroed ProbeStreak has seen no result. */
typedef struct ProbeStreak {
        bool passed;
        int64_t length;
} ProbeStreak;

/* The age of the container at which it is first probed. */
usec_t probe_first_age(const ProbeSpec *probe, ProbeKind kind);

/* Whether the container is so young that a failure is expected. Such a failure is neither counted nor
 * reported, and the probe runs again after PROBE_EARLY_RETRY_USEC. So early probing never uses up the
 * failureThreshold of a container that starts slowly. */
bool probe_is_early(const ProbeSpec *probe, usec_t age);
#define PROBE_EARLY_RETRY_USEC USEC_PER_SEC

/* When the check after one that began at this monotonic time is due. While a probe passes, its checks move
 * to whole seconds, so that one wake-up serves many pods. */
usec_t probe_next_time(const ProbeSpec *probe, usec_t began, bool passed);

/* Records a result, and returns whether it has now reached the probe's success or failure threshold. */
bool probe_streak_add(ProbeStreak *streak, const ProbeSpec *probe, bool passed);
