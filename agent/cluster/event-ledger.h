/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides what becomes of each event: a new one, a higher count on an earlier one, or nothing, if its object
 * has had too many. It remembers a fixed number of each, so its memory is bounded. No I/O. */
#pragma once

#include "base/clock.h"

#define LEDGER_EVENTS 256
#define LEDGER_OBJECTS 256

typedef struct LedgerEvent {
        uint64_t key;
        usec_t first, last; /* realtime; the first is unique, and so names the event */
        uint32_t count;
} LedgerEvent;

typedef struct LedgerObject {
        uint64_t key;
        usec_t spent_until; /* when its allowance will be whole again */
} LedgerObject;

/* A zeroed EventLedger is empty. */
typedef struct EventLedger {
        LedgerEvent events[LEDGER_EVENTS];
        LedgerObject objects[LEDGER_OBJECTS];
        usec_t latest;
} EventLedger;

/* Returns the event to write, or NULL to drop it. A dropped one still counts in the next that is written. */
const LedgerEvent *event_ledger_add(EventLedger *ledger, uint64_t object_key, uint64_t event_key,
                                    usec_t now_monotonic, usec_t now_realtime);
