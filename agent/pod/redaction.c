/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/redaction.h"

#include "api/pod/references.h"
#include "base/redact.h"

#define WITHHELD "(withheld, because it may quote a Secret that has changed or cannot be read)"

typedef struct Collector {
        Arena arena;
        ReferencedObjects objects;
        SecretValues values;
        TextMap seen; /* the names of the Secrets */
        bool is_incomplete;
} Collector;

static void collector_done(Collector *collector) {
        arena_done(&collector->arena);
        free(collector->values.items);
        text_map_done(&collector->seen);
}

static void add_value(Collector *collector, const char *data, size_t size) {
        if (!ARRAY_PUSH(collector->values, ((SecretValue){ data, size })))
                collector->is_incomplete = true;
}

/* No container sees a pull secret. */
static void add_secret(void *userdata, const ObjectRef *ref, const char *path) {
        Collector *collector = userdata;
        const DataObject *object = NULL;
        Error error;
        int r;

        if (ref->kind != OBJECT_SECRET || streq(path, "spec.imagePullSecrets") ||
            text_map_get(&collector->seen, ref->name))
                return;
        (void) text_map_add(&collector->seen, ref->name, collector);

        r = collector->objects.find_object
                    ? collector->objects.find_object(collector->objects.userdata, ref, &object, &error)
                    : -EAGAIN;
        if (r < 0 && r != -ENOENT)
                collector->is_incomplete = true;
        if (r >= 0)
                FOREACH_ITEM(item, object->items)
                        add_value(collector, item->data, item->size);
}

static void add_token(void *userdata, const TokenRequest *request, const char *path) {
        Collector *collector = userdata;
        const char *token;
        Error error;

        if (collector->objects.find_token &&
            collector->objects.find_token(collector->objects.userdata, request, &token, &error) >= 0)
                add_value(collector, token, strlen(token));
}

/* A terminal pod has released its objects, and asking for one would start a watch for it again. */
static void collect(Collector *collector, const Pod *pod, bool with_tokens) {
        const ApiPodStatus *api = pod_source_status(pod).api;

        collector->objects = pod_referenced_objects(&collector->arena, pod);
        if (api && api->is_terminal) {
                collector->objects.find_object = NULL;
                collector->objects.find_token = NULL;
        }
        pod_visit_references(pod->record.spec,
                             &(ReferenceVisitor){ add_secret, with_tokens ? add_token : NULL, collector });
}

Digest pod_secrets_digest(const Pod *pod) {
        _cleanup_(collector_done) Collector collector = {};
        Digest pair[2] = {};

        collect(&collector, pod, /* with_tokens= */ false);
        FOREACH_ITEM(value, collector.values) {
                Digest both;

                (void) text_digest(value->data, value->size, &pair[1]);
                (void) text_digest(pair, sizeof(pair), &both);
                pair[0] = both;
        }
        return pair[0];
}

char *pod_redact(const Pod *pod, const char *text) {
        _cleanup_(collector_done) Collector collector = {};

        collect(&collector, pod, /* with_tokens= */ true);
        return collector.is_incomplete && !isempty(text) ? strdup(WITHHELD)
                                                         : text_redact(text, &collector.values);
}

char *container_redact(const Container *container, const Run *run, const char *text) {
        if (!isempty(text) && !isempty(run->secrets.hex) &&
            !streq(run->secrets.hex, pod_secrets_digest(container->pod).hex))
                return strdup(WITHHELD);
        return pod_redact(container->pod, text);
}
