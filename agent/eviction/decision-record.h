/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A decision as JSON, as docs/control.md describes it: what went in, and what came out. */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "eviction/decision.h"

#define DECISION_RECORD_VERSION 1

typedef struct PodName {
        const char *namespace, *name, *uid;
        const char *message; /* of its eviction; may be NULL */
} PodName;

/* Gives the pod behind a Candidate's id. */
typedef PodName (*PodNamer)(int64_t id, void *userdata);

/* n_ranked counts the pods that an excerpt left out, too. NULL when out of memory. */
json_t *decision_record(const Decision *decision, size_t n_ranked, PodNamer namer, void *userdata);

/* What to change before deciding again. */
typedef struct ReplaySettings {
        const Config *config; /* NULL for the recorded settings */
        OptionalInt ranking;  /* a RankingKind, over either of those */
} ReplaySettings;

/* Decides again from a record's inputs, and gives the record of that. */
int decision_replay(const json_t *record, const ReplaySettings *settings, json_t **ret, Error *error);

/* Whether the pod was a victim, the grower or a sufferer, or was spared. */
bool decision_record_concerns(const json_t *record, const char *namespace, const char *name);
