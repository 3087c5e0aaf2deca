/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the facts of a node mean for keelet. No I/O. */
#pragma once

#include "keelctl/doctor-facts.h"

typedef enum PodStopReason {
        POD_STOP_OK,
        POD_STOP_UNKNOWN, /* it could not be checked */
        POD_STOP_WARNING, /* keelet runs, but without something */
        POD_STOP_FAILED,  /* keelet would not start, run pods or reach its cluster */
        POD_STOP_COUNT,
} PodStopReason;
extern const char *const verdict_names[];

typedef struct Finding {
        const char *check;
        PodStopReason stop_reason;
        const char *message, *fix; /* only what is fine has no fix */
} Finding;

/* A zeroed Diagnosis is empty. */
typedef struct Diagnosis {
        Arena arena;
        ARRAY(Finding) findings;
        unsigned counts[POD_STOP_COUNT];
        const char *check; /* the one at hand */
} Diagnosis;

/* Every check leaves at least one finding. These may point into the facts. */
int diagnose(const Facts *facts, Diagnosis *diagnosis);
void diagnosis_done(Diagnosis *diagnosis);
