/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latest decision records. They are served from memory, and saved on a helper thread. */
#pragma once

#include <systemd/sd-event.h>

#include "eviction/decision-record.h"

#define HISTORY_LENGTH 32

typedef struct History History;

/* Loads the records in the directory. The string must outlive the history. NULL when out of memory. */
History *history_new(sd_event *event, const char *directory);
History *history_free(History *history);

/* The handler gets each record that is added from now on. */
typedef void (*HistoryHandler)(void *userdata, const json_t *record);
void history_set_handler(History *history, HistoryHandler handler, void *userdata);

/* Takes over a decision_record(), which may be NULL, gives it an id and a time, and logs it. Returns
 * the id, or 0 when out of memory. */
int64_t history_add(History *history, json_t *record);

/* Takes over the "holders" of a record that were found after it was added, and logs them. */
void history_add_holders(History *history, int64_t id, json_t *holders);

/* For "keelctl status": the "decision", "holders" and "text" of the last record that has holders and whose
 * shortage has not ended. NULL if there is none. */
json_t *history_held_by(const History *history, Pressure pressure);

/* Records that a shortage ended at this monotonic time: sets "reliefUsec" in each earlier record of this
 * node condition that lacks it. */
void history_record_relief(History *history, Pressure pressure, usec_t when);

/* Newest first. NULL when out of memory. */
json_t *history_records(const History *history);
