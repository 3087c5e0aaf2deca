/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists the runtime's sandboxes and containers: one pod's, or all. */
#pragma once

#include "pod/observation.h"
#include "runtime/cri.h"

typedef struct Survey Survey;

typedef struct SurveyResult {
        const char *failure; /* NULL on success */
        Sightings sightings;
        const Cri__ListSandboxesResponse *sandboxes;
} SurveyResult;

/* Called after the owner's handle was cleared. */
typedef void (*SurveyHandler)(void *userdata, const SurveyResult *result);

/* uid may be NULL, and must otherwise outlive the survey. */
int survey_start(GrpcChannel *channel, const char *uid, SurveyHandler handler, void *userdata,
                 Survey **handle);
Survey *survey_free(Survey *survey);

RunState run_state_from_cri(Cri__ContainerState state);
