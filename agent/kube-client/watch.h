/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows a collection of API objects: lists it, watches it from there, and lists again when the server has
 * forgotten that point. It keeps no objects itself, and never gives up. */
#pragma once

#include "kube-client/client.h"

typedef struct Watch Watch;

/* They run on the event loop, and none may free its watch. Objects are valid only during the call, have no
 * managedFields, and always have their kind and apiVersion. */
typedef struct WatchHandlers {
        /* A list begins, perhaps after one that broke off. What on_object does not name between the last
         * such call and on_listed no longer exists. */
        TimerHandler on_listing;
        void (*on_object)(void *userdata, const json_t *object);
        TimerHandler on_listed;
        void (*on_deleted)(void *userdata, const json_t *object);
        /* The server refused a list or a watch, which will be tried again. If this is NULL, a refusal
         * that lasts is logged. */
        void (*on_refused)(void *userdata, const ApiReply *reply);
} WatchHandlers;

typedef struct WatchTarget {
        const char *path;           /* "/api/v1/pods" */
        const char *field_selector; /* not escaped; may be NULL */
        unsigned page_size;         /* bounds the memory that a list takes */
} WatchTarget;

/* The target is copied, and the handlers must outlive the watch. */
int watch_new(sd_event *event, ApiClient *api, const WatchTarget *target, const WatchHandlers *handlers,
              void *userdata, Watch **ret);
/* Takes NULL. */
Watch *watch_free(Watch *watch);
