/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/events.h"

#include <inttypes.h>

#include "base/log.h"

/* Events are best effort: during a long outage, the oldest are dropped. */
#define QUEUE_MAX 512
#define MESSAGE_BYTES_MAX 2048

typedef struct QueuedEvent {
        TAILQ_ENTRY(QueuedEvent) queue;
        bool is_repeat;
        char text[]; /* as text, the event takes a tenth of the memory of a json_t */
} QueuedEvent;

/* The kubelet's rate limit for one object's events. */
#define BURST 25
#define REFILL_USEC (5 * USEC_PER_MINUTE)

static bool rate_limit_allows(EventCorrelator *correlator, uint64_t key, usec_t now) {
        EventSpamFilter *chosen = correlator->objects;

        for (EventSpamFilter *object = correlator->objects;
             object < correlator->objects + CORRELATOR_OBJECTS && chosen->key != key; object++)
                if (object->key == key || object->spent_until < chosen->spent_until)
                        chosen = object;
        if (chosen->key != key)
                *chosen = (EventSpamFilter){ .key = key };

        if (chosen->spent_until > now + (BURST - 1) * REFILL_USEC)
                return false;
        chosen->spent_until = MAX(chosen->spent_until, now) + REFILL_USEC;
        return true;
}

const CorrelatedEvent *event_correlator_add(EventCorrelator *correlator, uint64_t object_key,
                                            uint64_t event_key, usec_t now_monotonic, usec_t now_realtime) {
        CorrelatedEvent *chosen = correlator->events;

        /* Each event gets a later time than the last, unless the clock was set back. */
        correlator->latest = now_realtime < correlator->latest - USEC_PER_SEC
                                     ? now_realtime
                                     : MAX(now_realtime, correlator->latest + 1);
        for (CorrelatedEvent *event = correlator->events;
             event < correlator->events + CORRELATOR_EVENTS && chosen->key != event_key; event++)
                if (event->key == event_key || event->last < chosen->last)
                        chosen = event;
        if (chosen->key != event_key)
                *chosen = (CorrelatedEvent){ .key = event_key, .first = correlator->latest };

        chosen->last = correlator->latest;
        chosen->count++;
        return rate_limit_allows(correlator, object_key, now_monotonic) ? chosen : NULL;
}

static void dequeue(EventRecorder *events, QueuedEvent *queued) {
        TAILQ_REMOVE(&events->queue, queued, queue);
        events->length--;
        free(queued);
}

static void on_written(void *userdata, const ApiReply *reply) {
        EventRecorder *events = userdata;
        QueuedEvent *queued = TAILQ_FIRST(&events->queue);

        if (reply->status == API_INTERRUPTED ||
            (reply->status >= 500 && events->retry.backoff.delay < USEC_PER_SEC))
                (void) api_retry_failed(&events->retry, reply);
        else if (reply->status == API_NOT_FOUND && queued->is_repeat)
                queued->is_repeat = false; /* the API server has dropped the original event */
        else {
                if (!reply->body)
                        log_debug("Dropping an event: %s", reply->message);
                api_retry_succeeded(&events->retry);
                dequeue(events, queued);
        }
        events_resume(events);
}

static void write_next(void *userdata) {
        EventRecorder *events = userdata;
        const QueuedEvent *queued = TAILQ_FIRST(&events->queue);

        if (!queued || events->retry.call || !cluster_is_joined(events->cluster))
                return;

        _cleanup_json_ json_t *event = json_loads(queued->text, 0, NULL);
        const json_t *metadata = json_object_get(event, "metadata");

        FieldPath path =
                field_path("/api/v1/namespaces/%s/events%s%s",
                           strempty(json_get_string(metadata, "namespace")), queued->is_repeat ? "/" : "",
                           queued->is_repeat ? strempty(json_get_string(metadata, "name")) : "");

        api_retry_start(
                &events->retry, events->cluster->api, queued->is_repeat ? API_PATCH : API_POST, path.text,
                event && queued->is_repeat ? JSON_PICK(event, "count", "lastTimestamp") : json_incref(event),
                on_written, events);
        events_resume(events);
}

void events_resume(EventRecorder *events) {
        timer_set(&events->timer, api_retry_next(&events->retry));
}

static void enqueue(EventRecorder *events, const json_t *event, bool is_repeat) {
        _cleanup_free_ char *text = json_dumps(event, JSON_COMPACT);
        size_t size = text ? strlen(text) + 1 : 0;
        QueuedEvent *queued = text ? malloc(sizeof(QueuedEvent) + size) : NULL;

        if (!queued)
                return;
        queued->is_repeat = is_repeat;
        memcpy(queued->text, text, size);

        /* The second oldest is dropped, since the oldest may be in flight. */
        if (events->length == QUEUE_MAX)
                dequeue(events, TAILQ_NEXT(TAILQ_FIRST(&events->queue), queue));
        TAILQ_INSERT_TAIL(&events->queue, queued, queue);
        events->length++;
        events_resume(events);
}

static uint64_t key_of(const json_t *value) {
        return strtoull(json_digest(value).hex + 16, NULL, 16);
}

/* An event's name is its object's, cut so that it stays valid with the time as a suffix. */
static json_t *event_name(const char *object_name, usec_t first) {
        size_t length = MIN(strlen(object_name), 230);

        while (length > 0 && strchr(".-", object_name[length - 1]))
                length--;
        return json_sprintf("%.*s.%" PRIx64, (int) length, object_name, (uint64_t) first * 1000);
}

static json_t *involved_object(const Event *event, const char *node_name) {
        const ContainerSpec *container = event->container;

        /* kubectl finds a Node's events by its name in the place of the UID. */
        if (!event->pod)
                return json_pack("{s:s, s:s, s:s}", "kind", "Node", "name", node_name, "uid", node_name);
        return json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Pod") },
                { "namespace", json_string(event->pod->namespace) },
                { "name", json_string(event->pod->name) },
                { "uid", json_string(event->pod->uid) },
                { "fieldPath", container ? json_string(container_event_path(container).text) : NULL },
        });
}

/* Takes over the reference to the involved object. */
static void record(EventRecorder *events, const Event *event, json_t *object) {
        const char *host = events->cluster->node->name;
        _cleanup_free_ char *cut = strndup(event->message, MESSAGE_BYTES_MAX);
        _cleanup_json_ json_t *json =
                json_pack("{s:s, s:s, s:o, s:s, s:s, s:o, s:{s:s, s:s}, s:s, s:s}", "apiVersion", "v1",
                          "kind", "Event", "involvedObject", object, "type",
                          event->type == EVENT_WARNING ? "Warning" : "Normal", "reason", event->reason,
                          "message", json_text(cut), "source", "component", "kubelet", "host", host,
                          "reportingComponent", "kubelet", "reportingInstance", host);
        const CorrelatedEvent *entry;
        int r = 0;

        if (!json)
                return;
        entry = event_correlator_add(&events->correlator,
                                     key_of(json_object_get(object, "uid")) + event->type, key_of(json),
                                     clock_monotonic(), clock_realtime());
        if (!entry)
                return;

        r |= json_object_set_new(json, "metadata",
                                 json_pack("{s:o, s:O*, s:s}", "name",
                                           event_name(json_get_string(object, "name"), entry->first),
                                           "annotations", event->annotations, "namespace",
                                           json_get_string(object, "namespace") ?: "default"));
        r |= json_object_set_new(json, "count", json_integer(entry->count));
        r |= json_object_set_new(json, "firstTimestamp", json_timestamp(entry->first));
        r |= json_object_set_new(json, "lastTimestamp", json_timestamp(entry->last));
        if (r >= 0)
                enqueue(events, json, entry->count > 1);
}

void events_add(EventRecorder *events, const Event *event) {
        const json_t *claim = json_object_get(event->claim, "metadata");

        record(events, event, involved_object(event, events->cluster->node->name));
        if (claim)
                record(events, event,
                       json_pack("{s:s, s:s, s:s, s:s, s:s}", "apiVersion", "v1", "kind",
                                 "PersistentVolumeClaim", "namespace", json_get_string(claim, "namespace"),
                                 "name", json_get_string(claim, "name"), "uid",
                                 json_get_string(claim, "uid")));
}

void event_recorder_done(EventRecorder *events) {
        for (QueuedEvent *queued = TAILQ_FIRST(&events->queue), *next; queued; queued = next) {
                next = TAILQ_NEXT(queued, queue);
                free(queued);
        }
        timer_done(&events->timer);
        api_retry_done(&events->retry);
}

int event_recorder_init(EventRecorder *events, ClusterContext *cluster) {
        events->cluster = cluster;
        TAILQ_INIT(&events->queue);
        return timer_init(&events->timer, cluster->event, write_next, events);
}
