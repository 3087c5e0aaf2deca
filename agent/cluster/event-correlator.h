/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides what becomes of each event: a new one, a higher count on an earlier one, or nothing, if its object
 * has had too many. It remembers a fixed number of each, so its memory is bounded. No I/O. */
#pragma once

#include "base/clock.h"

#define CORRELATOR_EVENTS 256
#define CORRELATOR_OBJECTS 256

typedef struct CorrelatedEvent {
        uint64_t key;
        usec_t first, last; /* realtime; the first is unique, and so names the event */
        uint32_t count;
} CorrelatedEvent;

typedef struct EventSpamFilter {
        uint64_t key;
        usec_t spent_until; /* when its allowance will be whole again */
} EventSpamFilter;

/* A zeroed EventCorrelator is empty. */
typedef struct EventCorrelator {
        CorrelatedEvent events[CORRELATOR_EVENTS];
        EventSpamFilter objects[CORRELATOR_OBJECTS];
        usec_t latest;
} EventCorrelator;

/* Returns the event to write, or NULL to drop it. A dropped one still counts in the next that is written. */
const CorrelatedEvent *event_correlator_add(EventCorrelator *ledger, uint64_t object_key, uint64_t event_key,
                                            usec_t now_monotonic, usec_t now_realtime);
