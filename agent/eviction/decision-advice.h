/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what to change, so that a recorded decision (decision-record.h) does not come again. */
#pragma once

#include "base/json.h"

/* Sentences, truncated to fit. Empty if the record suggests nothing. */
typedef struct AdviceText {
        char text[1536];
} AdviceText;

AdviceText decision_advice(const json_t *record);

/* A request for something that needs this much: 15% more, in whole mebibytes. */
int64_t request_for(int64_t needed_bytes);
