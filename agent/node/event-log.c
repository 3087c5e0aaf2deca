/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/event-log.h"

#define MESSAGE_BYTES_MAX 1024

typedef enum Part {
        PART_KIND,
        PART_NAMESPACE,
        PART_NAME,
        PART_UID,
        PART_CONTAINER,
        PART_REASON,
        PART_MESSAGE,
        PART_COUNT,
} Part;

typedef struct LoggedEvent {
        TAILQ_ENTRY(LoggedEvent) entries;
        usec_t first, last;
        EventType type;
        uint32_t count;
        size_t size;
        char parts[]; /* each with its NUL */
} LoggedEvent;

void event_log_init(EventLog *log) {
        TAILQ_INIT(&log->entries);
}

void event_log_done(EventLog *log) {
        for (LoggedEvent *entry = TAILQ_FIRST(&log->entries), *next; entry; entry = next) {
                next = TAILQ_NEXT(entry, entries);
                free(entry);
        }
}

static LoggedEvent *entry_new(const Event *event, usec_t now) {
        const Metadata *pod = event->pod ?: &(const Metadata){};
        FieldPath container = event->container ? container_event_path(event->container) : (FieldPath){};
        const char *parts[PART_COUNT] = {
                event->kind,    pod->namespace, pod->name,      pod->uid,
                container.text, event->reason,  event->message,
        };
        size_t size = 0;
        LoggedEvent *entry;
        char *end;

        for (Part part = 0; part < PART_COUNT; part++)
                size += strnlen(strempty(parts[part]), MESSAGE_BYTES_MAX) + 1;
        entry = calloc(1, sizeof(LoggedEvent) + size);
        if (!entry)
                return NULL;

        entry->first = entry->last = now;
        entry->type = event->type;
        entry->count = 1;
        entry->size = size;
        end = entry->parts;
        for (Part part = 0; part < PART_COUNT; part++)
                end = (char *) mempcpy(end, strempty(parts[part]),
                                       strnlen(strempty(parts[part]), MESSAGE_BYTES_MAX)) +
                      1;
        return entry;
}

static LoggedEvent *entry_to_drop(const EventLog *log) {
        size_t warnings = 0;
        LoggedEvent *entry;

        TAILQ_FOREACH(entry, &log->entries, entries)
                if (entry->type == EVENT_NORMAL || ++warnings > EVENT_LOG_ENTRIES_MAX / 2)
                        break;
        return entry && entry->type == EVENT_NORMAL ? entry : TAILQ_FIRST(&log->entries);
}

void event_log_add(EventLog *log, const Event *event, usec_t now_realtime) {
        LoggedEvent *added = entry_new(event, now_realtime), *replaced;

        if (!added)
                return;

        TAILQ_FOREACH(replaced, &log->entries, entries)
                if (replaced->size == added->size &&
                    memcmp(replaced->parts, added->parts, added->size) == 0) {
                        added->first = replaced->first;
                        added->count += replaced->count;
                        break;
                }
        if (!replaced && log->count == EVENT_LOG_ENTRIES_MAX)
                replaced = entry_to_drop(log);

        if (replaced) {
                TAILQ_REMOVE(&log->entries, replaced, entries);
                free(replaced);
        } else
                log->count++;
        TAILQ_INSERT_TAIL(&log->entries, added, entries);
}

/* NULL if the part is empty. */
static const char *part_of(const LoggedEvent *entry, Part wanted) {
        const char *text = entry->parts;

        for (Part part = 0; part < wanted; part++)
                text += strlen(text) + 1;
        return isempty(text) ? NULL : text;
}

static json_t *entry_to_json(const LoggedEvent *entry, const char *node_name) {
        const char *name = part_of(entry, PART_NAME), *container = part_of(entry, PART_CONTAINER);
        json_t *subject = json_build((JsonMembers){
                { "kind", json_string(part_of(entry, PART_KIND)
                                              ?: name ? "Pod"
                                                      : "Node") },
                { "namespace", json_string(part_of(entry, PART_NAMESPACE)) },
                { "name", json_string(name ?: node_name) },
                { "uid", json_string(part_of(entry, PART_UID)) },
                { "fieldPath", container ? json_string(container) : NULL },
        });
        json_t *metadata = json_build((JsonMembers){
                { "namespace", json_string(part_of(entry, PART_NAMESPACE) ?: "default") },
                { "name", json_sprintf("%s.%llx", name ?: node_name, (unsigned long long) entry->first) },
        });

        return json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Event") },
                { "metadata", metadata },
                { "involvedObject", subject },
                { "type", json_string(entry->type == EVENT_WARNING ? "Warning" : "Normal") },
                { "reason", json_text(part_of(entry, PART_REASON)) },
                { "message", json_text(strempty(part_of(entry, PART_MESSAGE))) },
                { "count", json_integer(entry->count) },
                { "firstTimestamp", json_timestamp(entry->first) },
                { "lastTimestamp", json_timestamp(entry->last) },
        });
}

json_t *event_log_to_json(const EventLog *log, const char *node_name, const char *uid) {
        json_t *array = json_array();

        FOREACH_TAILQ(entry, &log->entries, entries)
                if (!uid || streq(part_of(entry, PART_UID), uid))
                        json_append(&array, entry_to_json(entry, node_name));
        return array;
}
