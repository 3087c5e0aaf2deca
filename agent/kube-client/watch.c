/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/watch.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "kube-client/client-internal.h"

struct Watch {
        ApiClient *api;
        const WatchHandlers *handlers;
        void *userdata;
        char *path, *selector;
        unsigned page_size;

        char *version;   /* where to watch from; NULL while a list is needed */
        char *next_page; /* the continue token, within a list */

        ApiCall *call;
        Timer retry; /* for when not even a call could be made */
        Backoff backoff;
        unsigned generation; /* the client's, when the back-off was last extended */
        bool failed;         /* an event ended the watch that runs */
        bool warned;
};

static void proceed(Watch *watch, usec_t not_before);

/* What was refused before an outage says nothing about the server that came back. */
static usec_t back_off(Watch *watch) {
        const ApiTiming *timing = api_timing(watch->api);

        if (watch->generation != api_generation(watch->api))
                watch->backoff = (Backoff){};
        watch->generation = api_generation(watch->api);
        return backoff_extend_jittered(&watch->backoff, timing->retry_first, timing->retry_max);
}

static void start_over(Watch *watch) {
        free(TAKE_PTR(watch->version));
        free(TAKE_PTR(watch->next_page));
}

/* Something was missed, which only a list can make up for. */
static void note_unusable(Watch *watch, const char *why) {
        log_full(watch->warned ? LOG_DEBUG : LOG_WARNING, 0, NULL, "Listing %s%s%s again: %s.", watch->path,
                 watch->selector ? " with " : "", strempty(watch->selector), why);
        watch->warned = true;
        start_over(watch);
}

/* The second is what a server says whose storage was restored from a backup. */
static bool version_is_lost(const ApiReply *reply) {
        return reply->status == API_GONE || strcasestr(reply->message, "too large resource version");
}

static void note_failure(Watch *watch, const ApiReply *reply) {
        if (version_is_lost(reply))
                start_over(watch);
        else if (reply->status == API_INTERRUPTED)
                return;
        else if (watch->handlers->on_refused)
                watch->handlers->on_refused(watch->userdata, reply);
        else if (!watch->warned && watch->backoff.delay >= 8 * api_timing(watch->api)->retry_first) {
                log_warning("Cannot follow %s, trying again: %s", watch->path, reply->message);
                watch->warned = true;
        }
}

static const char *version_of(const json_t *object) {
        const char *version = json_get_string(json_object_get(object, "metadata"), "resourceVersion");

        return isempty(version) ? NULL : version;
}

static void strip(json_t *object) {
        (void) json_object_del(json_object_get(object, "metadata"), "managedFields");
}

/* The items of a list come without kind and apiVersion. False if it is no list. */
static bool page_prepare(json_t *page) {
        const char *list_kind = strempty(json_get_string(page, "kind"));
        json_t *items = json_object_get(page, "items"), *item;
        _cleanup_json_ json_t *kind = NULL;
        size_t index;

        if (!endswith(list_kind, "List") || !version_of(page) ||
            !(json_is_array(items) || json_is_null(items)))
                return false;

        kind = json_stringn(list_kind, strlen(list_kind) - strlen("List"));
        json_array_foreach(items, index, item) {
                if (json_object_set(item, "kind", kind) < 0 ||
                    json_object_set(item, "apiVersion", json_object_get(page, "apiVersion")) < 0)
                        return false;
                strip(item);
        }
        return true;
}

/* False when out of memory, which leaves the list to start over. */
static bool page_apply(Watch *watch, const json_t *page) {
        const char *next_page = json_get_string(json_object_get(page, "metadata"), "continue");
        const json_t *item;
        size_t index;

        if (!watch->next_page)
                watch->handlers->on_listing(watch->userdata);
        json_array_foreach(json_object_get(page, "items"), index, item)
                watch->handlers->on_object(watch->userdata, item);

        if (!isempty(next_page))
                return text_replace(&watch->next_page, next_page) >= 0;

        free(TAKE_PTR(watch->next_page));
        watch->handlers->on_listed(watch->userdata);
        return text_replace(&watch->version, version_of(page)) >= 0;
}

static void on_page(void *userdata, const ApiOutcome *outcome) {
        Watch *watch = userdata;
        bool applied = false;

        if (outcome->unusable) {
                watch->page_size = DIV_ROUND_UP(watch->page_size, 2);
                note_unusable(watch, outcome->reply.message);
        } else if (!outcome->body) {
                /* A token that the server does not take, for whatever reason, will not get better. */
                if (outcome->reply.status != API_INTERRUPTED)
                        start_over(watch);
                note_failure(watch, &outcome->reply);
        } else if (!page_prepare(outcome->body))
                note_unusable(watch, "the answer is not a list");
        else
                applied = page_apply(watch, outcome->body);

        proceed(watch, applied ? 0 : back_off(watch));
}

/* False if the watch cannot go on. */
static bool event_apply(Watch *watch, const char *type, json_t *object) {
        if (streq(type, "ERROR")) {
                int64_t code = json_get_integer(object, "code");

                note_failure(watch, &(ApiReply){ code >= 400 && code < 600 ? (int) code : 500,
                                                 json_get_string(object, "message") ?: "the watch failed" });
                return false;
        }

        if (!TEXT_IN(strempty(type), "ADDED", "MODIFIED", "DELETED", "BOOKMARK") || !version_of(object) ||
            !json_get_string(object, "kind") || !json_get_string(object, "apiVersion")) {
                note_unusable(watch, "an event could not be decoded");
                return false;
        }

        strip(object);
        if (streq(type, "DELETED"))
                watch->handlers->on_deleted(watch->userdata, object);
        else if (!streq(type, "BOOKMARK"))
                watch->handlers->on_object(watch->userdata, object);
        return text_replace(&watch->version, version_of(object)) >= 0;
}

static bool on_line(void *userdata, const char *line, size_t size) {
        _cleanup_json_ json_t *event = api_decode(line, size);
        Watch *watch = userdata;

        if (size > 0)
                watch->failed = !event_apply(watch, json_get_string(event, "type"),
                                             json_object_get(event, "object"));
        return !watch->failed;
}

static void on_watch_end(void *userdata, const ApiOutcome *outcome) {
        Watch *watch = userdata;
        bool healthy = outcome->duration >= api_timing(watch->api)->settled,
             orderly = outcome->reply.status >= 200 && outcome->reply.status < 300;

        if (healthy) {
                watch->backoff = (Backoff){};
                watch->warned = false;
        }

        if (outcome->unusable)
                note_unusable(watch, outcome->reply.message);
        else if (!orderly)
                note_failure(watch, &outcome->reply);

        proceed(watch, healthy && orderly && !watch->failed ? 0 : back_off(watch));
}

static void put_parameter(FILE *stream, const char *name, const char *value) {
        if (!value)
                return;

        fprintf(stream, "&%s=", name);
        for (const unsigned char *p = (const unsigned char *) value; *p; p++)
                fprintf(stream, (*p < 128 && isalnum(*p)) || strchr("-._~", *p) ? "%c" : "%%%02X", *p);
}

/* A list names no version, so that it is never older than what was seen before. */
static char *request_path(const Watch *watch, int64_t seconds) {
        char *path = NULL;
        size_t size;
        FILE *stream = open_memstream(&path, &size);

        if (!stream)
                return NULL;

        if (watch->version)
                fprintf(stream, "%s?watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRIi64,
                        watch->path, seconds);
        else
                fprintf(stream, "%s?limit=%u", watch->path, watch->page_size);
        put_parameter(stream, "fieldSelector", watch->selector);
        put_parameter(stream, "resourceVersion", watch->version);
        put_parameter(stream, "continue", watch->next_page);
        return text_stream_finish(stream, &path);
}

/* The client does the waiting, since it can cut that short when it comes back up. */
static void proceed(Watch *watch, usec_t not_before) {
        usec_t least = api_timing(watch->api)->watch_min,
               lifetime = least + least * arc4random_uniform(1024) / 1024;
        _cleanup_free_ char *path = request_path(watch, DIV_ROUND_UP(lifetime, USEC_PER_SEC));
        ApiFetch fetch = {
                .path = path,
                .not_before = not_before,
                .on_line = watch->version ? on_line : NULL,
                .lifetime = lifetime,
                .on_end = watch->version ? on_watch_end : on_page,
        };

        watch->failed = false;
        if (!path || api_fetch(watch->api, &fetch, watch, &watch->call) < 0)
                timer_set(&watch->retry, back_off(watch));
}

static void on_retry(void *userdata) {
        proceed(userdata, 0);
}

Watch *watch_free(Watch *watch) {
        if (!watch)
                return NULL;

        api_call_cancel(watch->call);
        timer_done(&watch->retry);
        start_over(watch);
        free(watch->path);
        free(watch->selector);
        free(watch);
        return NULL;
}
DEFINE_CLEANUP(Watch *, watch_free)

int watch_new(sd_event *event, ApiClient *api, const WatchTarget *target, const WatchHandlers *handlers,
              void *userdata, Watch **ret) {
        _cleanup_(watch_freep) Watch *watch = malloc(sizeof(Watch));

        if (!watch)
                return -ENOMEM;
        *watch = (Watch){
                .api = api,
                .handlers = handlers,
                .userdata = userdata,
                .path = strdup(target->path),
                .page_size = target->page_size,
        };
        if (!watch->path || text_replace(&watch->selector, target->field_selector) < 0 ||
            timer_init(&watch->retry, event, on_retry, watch) < 0)
                return -ENOMEM;

        proceed(watch, 0);
        *ret = TAKE_PTR(watch);
        return 0;
}
