/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends core/v1 Events to the API server, one at a time so that they never crowd out status updates. As in
 * client-go, a correlator counts repeats and limits the rate for each object. */
#pragma once

#include "cluster/context.h"

#define CORRELATOR_EVENTS 256
#define CORRELATOR_OBJECTS 256

typedef struct CorrelatedEvent {
        uint64_t key;
        usec_t first, last; /* realtime; "first" is unique, and goes into the event's name */
        uint32_t count;
} CorrelatedEvent;

typedef struct EventSpamFilter {
        uint64_t key;
        usec_t spent_until; /* when the object may send a full burst again */
} EventSpamFilter;

/* Remembers a fixed number of events and objects. A zeroed EventCorrelator is empty. */
typedef struct EventCorrelator {
        CorrelatedEvent events[CORRELATOR_EVENTS];
        EventSpamFilter objects[CORRELATOR_OBJECTS];
        usec_t latest;
} EventCorrelator;

/* Returns the event to write, or NULL if its object has had too many. A dropped event still adds to the
 * count of the next one that is written. No I/O. */
const CorrelatedEvent *event_correlator_add(EventCorrelator *correlator, uint64_t object_key,
                                            uint64_t event_key, usec_t now_monotonic, usec_t now_realtime);

typedef struct EventRecorder {
        ClusterContext *cluster;
        Timer timer;
        ApiRetry retry;
        EventCorrelator correlator;

        TAILQ_HEAD(, QueuedEvent) queue;
        size_t length;
} EventRecorder;

int event_recorder_init(EventRecorder *events, ClusterContext *cluster);
void event_recorder_done(EventRecorder *events);

/* An event without a pod is about the Node. */
void events_add(EventRecorder *events, const Event *event);

/* Sends the queued events, if the API server is up and the Node exists. */
void events_resume(EventRecorder *events);
