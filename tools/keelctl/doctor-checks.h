/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the facts of a node mean for keelet. No I/O. */
#pragma once

#include "keelctl/doctor-facts.h"

typedef enum Verdict {
        VERDICT_OK,
        VERDICT_UNKNOWN, /* it could not be checked */
        VERDICT_WARNING, /* keelet runs, but without something */
        VERDICT_FAILED,  /* keelet would not start, run pods or reach its cluster */
        VERDICT_COUNT,
} Verdict;
extern const char *const verdict_names[];

typedef struct Finding {
        const char *check;
        Verdict verdict;
        const char *message, *fix; /* only what is fine has no fix */
} Finding;

/* A zeroed Diagnosis is empty. */
typedef struct Diagnosis {
        Arena arena;
        ARRAY(Finding) findings;
        unsigned counts[VERDICT_COUNT];
        const char *check; /* the one at hand */
} Diagnosis;

/* Every check leaves at least one finding. These may point into the facts. */
int diagnose(const Facts *facts, Diagnosis *diagnosis);
void diagnosis_done(Diagnosis *diagnosis);
