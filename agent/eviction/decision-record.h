/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A decision's inputs and results as JSON, in the documented format of a decision record. */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "eviction/decision.h"

#define DECISION_RECORD_VERSION 1

typedef struct PodName {
        const char *namespace, *name, *uid;
        const char *message; /* of the pod's eviction; may be NULL */
} PodName;

/* Looks up the pod that a Candidate's id stands for. */
typedef PodName (*PodNamer)(int64_t id, void *userdata);

/* n_ranked includes the pods that decision_copy_for_record() left out. NULL when out of memory. */
json_t *decision_record(const Decision *decision, size_t n_ranked, PodNamer namer, void *userdata);

/* What to change before deciding again. */
typedef struct ReplaySettings {
        const Config *config; /* NULL for the recorded settings */
        OptionalInt ranking;  /* a RankingKind, which overrides the record's and the configuration's */
} ReplaySettings;

/* Runs decide() on a record's inputs, and returns the record of the new decision. */
int decision_replay(const json_t *record, const ReplaySettings *settings, json_t **ret, Error *error);

/* Whether the pod was a victim, was spared, grew fastest or was squeezed. */
bool decision_record_concerns(const json_t *record, const char *namespace, const char *name);
