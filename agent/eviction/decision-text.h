/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns an eviction's decision (decision-record.h) into sentences, for the journal, events and keelctl. */
#pragma once

#include "base/json.h"
#include "document/problems.h"

/* Each member is one or more sentences, truncated to fit. All but shortage and outcome are empty if the
 * record has nothing to say on them. relief says how long after the decision the shortage ended. */
typedef struct DecisionText {
        char shortage[320], fastest_growing[512], squeezed_pods[1024], outcome[2048], relief[64];
        char holders[1024]; /* not a sentence, but a list that completes "held by" */
} DecisionText;

void decision_text(const json_t *record, DecisionText *ret);

typedef struct AmountText {
        char text[64];
} AmountText;

/* Formats an amount in the unit of the record's signal. */
AmountText decision_amount(const json_t *record, int64_t amount);

/* "NAMESPACE/NAME" of a pod in a record. */
FieldPath decision_pod_name(const json_t *pod);

/* The usage and the request by which a pod in the record was ranked. */
int64_t decision_pod_usage(const json_t *record, const json_t *pod);
int64_t decision_pod_request(const json_t *record, const json_t *pod);

/* "48 ms", "2.5 s" or "1m20s". */
TimeText brief_duration(usec_t duration);
