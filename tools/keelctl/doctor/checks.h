/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks the facts of a node against what keelet needs. No I/O. */
#pragma once

#include "keelctl/doctor/facts.h"

typedef enum CheckResult {
        CHECK_OK,
        CHECK_UNKNOWN, /* the check could not be made */
        CHECK_WARNING, /* keelet runs, but without something */
        CHECK_FAILED,  /* keelet would not start, reach its cluster, or run one of the pods */
        CHECK_COUNT,
} CheckResult;
extern const char *const check_result_names[];

typedef struct Finding {
        const char *check;
        CheckResult result;
        const char *message, *fix; /* fix is NULL only for CHECK_OK */
} Finding;

/* A zeroed Diagnosis is empty. */
typedef struct Diagnosis {
        Arena arena;
        ARRAY(Finding) findings;
        unsigned counts[CHECK_COUNT];
        const char *check; /* the check that is running */
} Diagnosis;

/* Runs all checks, each of which leaves at least one finding. The findings may point into the facts. */
int diagnose(const Facts *facts, Diagnosis *diagnosis);
void diagnosis_done(Diagnosis *diagnosis);
