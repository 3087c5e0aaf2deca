/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Like client-go's Reflector: lists a collection, watches from that resourceVersion, and lists again when
 * the server no longer has the version. A Watch stores no objects, and retries for ever. */
#pragma once

#include "kube-client/client.h"

typedef struct Watch Watch;

/* The handlers run on the event loop, and none may free its own watch. Only on_object and on_deleted are
 * required. Objects are valid only during the call, and have kind and apiVersion but no managedFields. */
typedef struct WatchHandlers {
        /* A list begins, perhaps after one that broke off. An object that on_object does not get between the
         * last on_listing and on_listed no longer exists. */
        Callback on_listing;
        void (*on_object)(void *userdata, const json_t *object);
        Callback on_listed;
        void (*on_deleted)(void *userdata, const json_t *object);
        /* The server refused a list or a watch, which will be tried again. If this is NULL, a refusal
         * that lasts is logged. */
        void (*on_refused)(void *userdata, const ApiReply *reply);
} WatchHandlers;

typedef struct WatchTarget {
        const char *path;           /* "/api/v1/pods" */
        const char *field_selector; /* not escaped; may be NULL */
        unsigned page_size;         /* bounds the memory that a list takes */

        /* If set, the watch follows only the object of this name, and field_selector and page_size are
         * ignored. A list that lacks the object is reported to on_deleted, with NULL for the object. */
        const char *name;

        /* Set it if the server's cache has an index for field_selector, as for a pod's spec.nodeName. The
         * server uses that index only for the first page of a list. For each further page it goes through
         * the whole rest of the collection: in etcd up to 1.33, and in a snapshot of its cache from 1.34.
         * So the watch asks for one large page, and decodes its objects one at a time. It falls back to
         * page_size if it cannot read that page. */
        bool is_indexed;
        bool is_optional; /* if the server does not have the resource, that counts as an empty list */
} WatchTarget;

/* The target is copied, and the handlers must outlive the watch. */
int watch_new(sd_event *event, ApiClient *api, const WatchTarget *target, const WatchHandlers *handlers,
              void *userdata, Watch **ret);
/* Takes NULL. */
Watch *watch_free(Watch *watch);
