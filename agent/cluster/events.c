/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes core/v1 Events, one at a time so that they never crowd out statuses. */
#include <inttypes.h>

#include "base/log.h"
#include "cluster/event-correlator.h"
#include "cluster/parts.h"
#include "kube-client/retry.h"

/* Events are a courtesy: through a long outage, the oldest give way. */
#define QUEUE_MAX 512
#define MESSAGE_BYTES_MAX 2048

typedef struct Pending {
        TAILQ_ENTRY(Pending) queue;
        bool is_repeat;
        char text[]; /* JSON takes a tenth of the memory this way */
} Pending;

struct Events {
        Cluster *cluster;
        Timer timer;
        ApiRetry attempt;
        EventCorrelator ledger;

        TAILQ_HEAD(, Pending) queue;
        size_t length;
};

static void remove_pending(Events *events, Pending *pending) {
        TAILQ_REMOVE(&events->queue, pending, queue);
        events->length--;
        free(pending);
}

static void on_written(void *userdata, const ApiReply *reply) {
        Events *events = userdata;
        Pending *pending = TAILQ_FIRST(&events->queue);

        if (reply->status == API_INTERRUPTED ||
            (reply->status >= 500 && events->attempt.backoff.delay < USEC_PER_SEC))
                (void) api_retry_failed(&events->attempt, reply);
        else if (reply->status == API_NOT_FOUND && pending->is_repeat)
                pending->is_repeat = false; /* the first has expired */
        else {
                if (!reply->body)
                        log_debug("Dropping an event: %s", reply->message);
                api_retry_succeeded(&events->attempt);
                remove_pending(events, pending);
        }
        events_resume(events);
}

static void write_next(void *userdata) {
        Events *events = userdata;
        const Pending *pending = TAILQ_FIRST(&events->queue);
        char path[512];

        if (!pending || events->attempt.call || !cluster_is_joined(events->cluster))
                return;

        _cleanup_json_ json_t *event = json_loads(pending->text, 0, NULL);
        const json_t *metadata = json_object_get(event, "metadata");

        (void) TEXT_FORMAT(path, "/api/v1/namespaces/%s/events%s%s",
                           strempty(json_get_string(metadata, "namespace")), pending->is_repeat ? "/" : "",
                           pending->is_repeat ? strempty(json_get_string(metadata, "name")) : "");
        api_retry_start(&events->attempt, events->cluster->api, pending->is_repeat ? API_PATCH : API_POST,
                        path,
                        event && pending->is_repeat ? JSON_PICK(event, "count", "lastTimestamp")
                                                    : json_incref(event),
                        on_written, events);
        events_resume(events);
}

void events_resume(Events *events) {
        timer_set(&events->timer, api_retry_next(&events->attempt));
}

static void enqueue(Events *events, const json_t *event, bool is_repeat) {
        _cleanup_free_ char *text = json_dumps(event, JSON_COMPACT);
        size_t size = text ? strlen(text) + 1 : 0;
        Pending *pending = text ? malloc(sizeof(Pending) + size) : NULL;

        if (!pending)
                return;
        pending->is_repeat = is_repeat;
        memcpy(pending->text, text, size);

        /* The first may be under way. */
        if (events->length == QUEUE_MAX)
                remove_pending(events, TAILQ_NEXT(TAILQ_FIRST(&events->queue), queue));
        TAILQ_INSERT_TAIL(&events->queue, pending, queue);
        events->length++;
        events_resume(events);
}

static uint64_t key_of(const json_t *value) {
        return strtoull(json_digest(value).hex + 16, NULL, 16);
}

/* The object's name, cut so that with the time it is still a valid one. */
static json_t *event_name(const char *object_name, usec_t first) {
        size_t length = MIN(strlen(object_name), 230);

        while (length > 0 && strchr(".-", object_name[length - 1]))
                length--;
        return json_sprintf("%.*s.%" PRIx64, (int) length, object_name, (uint64_t) first * 1000);
}

/* Takes over the object. */
static void add(Events *events, json_t *object, EventType type, const char *reason, const char *message,
                json_t *annotations) {
        const char *host = events->cluster->node->name;
        _cleanup_free_ char *cut = strndup(message, MESSAGE_BYTES_MAX);
        _cleanup_json_ json_t *event = json_pack(
                "{s:s, s:s, s:o, s:s, s:s, s:o, s:{s:s, s:s}, s:s, s:s}", "apiVersion", "v1", "kind",
                "Event", "involvedObject", object, "type", type == EVENT_WARNING ? "Warning" : "Normal",
                "reason", reason, "message", json_text(cut), "source", "component", "kubelet", "host", host,
                "reportingComponent", "kubelet", "reportingInstance", host);
        const CorrelatedEvent *entry;
        int r = 0;

        entry = event ? event_correlator_add(&events->ledger, key_of(json_object_get(object, "uid")) + type,
                                             key_of(event), clock_monotonic(), clock_realtime())
                      : NULL;
        if (!entry)
                return;

        r |= json_object_set_new(event, "metadata",
                                 json_pack("{s:o, s:O*, s:s}", "name",
                                           event_name(json_get_string(object, "name"), entry->first),
                                           "annotations", annotations, "namespace",
                                           json_get_string(object, "namespace") ?: "default"));
        r |= json_object_set_new(event, "count", json_integer(entry->count));
        r |= json_object_set_new(event, "firstTimestamp", json_timestamp(entry->first));
        r |= json_object_set_new(event, "lastTimestamp", json_timestamp(entry->last));
        if (r >= 0)
                enqueue(events, event, entry->count > 1);
}

void events_add_for_pod(Events *events, const Event *event) {
        const ContainerSpec *container = event->container;

        add(events,
            json_build((JsonMembers){
                    { "apiVersion", json_string("v1") },
                    { "kind", json_string("Pod") },
                    { "namespace", json_string(event->pod->namespace) },
                    { "name", json_string(event->pod->name) },
                    { "uid", json_string(event->pod->uid) },
                    { "fieldPath", container ? json_string(container_event_path(container).text) : NULL },
            }),
            event->type, event->reason, event->message, event->annotations);
}

/* kubectl finds a Node's events by its name in the place of the UID. */
void events_add_for_node(Events *events, EventType type, const char *reason, const char *message) {
        const char *name = events->cluster->node->name;

        add(events, json_pack("{s:s, s:s, s:s}", "kind", "Node", "name", name, "uid", name), type, reason,
            message, NULL);
}

Events *events_free(Events *events) {
        if (!events)
                return NULL;

        for (Pending *pending = TAILQ_FIRST(&events->queue), *next; pending; pending = next) {
                next = TAILQ_NEXT(pending, queue);
                free(pending);
        }
        timer_done(&events->timer);
        api_retry_done(&events->attempt);
        free(events);
        return NULL;
}

int events_new(Cluster *cluster, Events **ret) {
        Events *events = *ret = calloc(1, sizeof(Events));

        if (!events)
                return -ENOMEM;
        events->cluster = cluster;
        TAILQ_INIT(&events->queue);
        return timer_init(&events->timer, cluster->event, write_next, events);
}
