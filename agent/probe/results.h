/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When a probe runs, and what its results add up to. */
#pragma once

#include "api/pod/handler.h"

/* "Startup", "Liveness" and "Readiness". */
extern const char *const probe_kind_names[];

/* A zeroed ProbeStreak has seen nothing. */
typedef struct ProbeStreak {
        bool passed;
        int64_t length;
} ProbeStreak;

/* The age of the container at which it is first probed. */
usec_t probe_first_age(const ProbeSpec *probe, ProbeKind kind);

/* Whether a failure at this age is no surprise. It is then neither counted nor reported, and the probe runs
 * again after PROBE_EARLY_RETRY_USEC. So probing at once costs a slow starter none of its tries. */
bool probe_is_early(const ProbeSpec *probe, usec_t age);
#define PROBE_EARLY_RETRY_USEC USEC_PER_SEC

/* Takes in a result, and returns whether it has now come often enough in a row to stand. */
bool probe_streak_note(ProbeStreak *streak, const ProbeSpec *probe, bool passed);
