/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latest events, kept in memory for keelctl. No I/O. */
#pragma once

#include "api/pod/spec.h"

#define EVENT_LOG_ENTRIES_MAX 512U

typedef enum EventType {
        EVENT_NORMAL,
        EVENT_WARNING,
} EventType;

typedef struct Event {
        const Metadata *pod;            /* NULL for an event about the node */
        const ContainerSpec *container; /* may be NULL */
        EventType type;
        const char *reason, *message;
        json_t *annotations; /* may be NULL */
        const json_t
                *claim;   /* a PersistentVolumeClaim that gets the event too, in the cluster; may be NULL */
        const char *kind; /* of the object that "pod" describes, if that is a workload; else NULL */
} Event;

typedef struct EventLog {
        TAILQ_HEAD(, LoggedEvent) entries; /* oldest first */
        size_t count;
} EventLog;

void event_log_init(EventLog *log);
void event_log_done(EventLog *log);

/* A repeated event raises the count of the earlier one. A full log drops its oldest Normal event, or its
 * oldest event if more than half of the log is older Warnings. */
void event_log_add(EventLog *log, const Event *event, usec_t now_realtime);

/* An array of v1 Events: those about the pod with this UID, or all. */
json_t *event_log_to_json(const EventLog *log, const char *node_name, const char *uid);
