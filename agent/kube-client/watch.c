/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/watch.h"

#include <inttypes.h>

#include "base/backoff.h"
#include "base/log.h"
#include "document/problems.h"

/* client-go's page size. Without any limit, a server that cannot answer from its cache would fetch the whole
 * collection from etcd in one piece. */
#define LARGE_PAGE_SIZE 500U
#define LARGE_PAGE_TIMEOUT_USEC USEC_PER_MINUTE

struct Watch {
        ApiClient *api;
        const WatchHandlers *handlers;
        void *userdata;
        char *path, *selector;
        unsigned page_size;
        bool is_by_name, is_optional;
        bool uses_large_pages;

        char *version;           /* the resourceVersion; NULL while a list is needed */
        char *next_page;         /* the continue token, within a list */
        bool list_is_empty;      /* so far */
        bool large_page_applied; /* by the running call */

        ApiCall *call;
        Timer retry; /* for when not even a call could be made */
        Backoff backoff;
        unsigned generation; /* the client's, when the back-off was last extended */
        bool failed;         /* an event has ended the running watch */
        bool warned;
};

static void send_request(Watch *watch, usec_t not_before);

/* The back-off starts anew after an outage: earlier failures say nothing about the server that came back. */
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

/* A response or an event could not be read, so only a new list can restore the state. */
static void list_again(Watch *watch, const char *why) {
        log_full(watch->warned ? LOG_DEBUG : LOG_WARNING, 0, NULL, "Listing %s%s%s again: %s.", watch->path,
                 watch->selector ? " with " : "", strempty(watch->selector), why);
        watch->warned = true;
        start_over(watch);
}

/* The version is too old, or it is too new because etcd was restored from a backup. */
static bool version_is_lost(const ApiReply *reply) {
        return reply->status == API_GONE || streq(reply->cause, "ResourceVersionTooLarge");
}

static void handle_failure(Watch *watch, const ApiReply *reply) {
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

/* Adds kind and apiVersion, which the items of a list come without. False if the item is no object. */
static bool item_prepare(const json_t *page, json_t *item) {
        const char *list_kind = json_get_string(page, "kind");

        strip(item);
        return json_object_set_new(item, "kind",
                                   json_stringn(list_kind, strlen(list_kind) - strlen("List"))) >= 0 &&
               json_object_set(item, "apiVersion", json_object_get(page, "apiVersion")) >= 0;
}

/* False if the page is no list. */
static bool page_prepare(json_t *page) {
        json_t *items = json_object_get(page, "items");

        if (!endswith(strempty(json_get_string(page, "kind")), "List") || !version_of(page) ||
            !(json_is_array(items) || json_is_null(items)))
                return false;

        FOREACH_JSON(item, items)
                if (!item_prepare(page, item))
                        return false;
        return true;
}

static void page_begin(Watch *watch) {
        if (watch->next_page)
                return;
        watch->list_is_empty = true;
        if (watch->handlers->on_listing)
                watch->handlers->on_listing(watch->userdata);
}

static void item_apply(Watch *watch, const json_t *item) {
        watch->list_is_empty = false;
        watch->handlers->on_object(watch->userdata, item);
}

/* False when out of memory, which leaves the list to start over. */
static bool page_end(Watch *watch, const json_t *page) {
        const char *next_page = json_get_string(json_object_get(page, "metadata"), "continue");

        if (!isempty(next_page))
                return text_replace(&watch->next_page, next_page) >= 0;

        free(TAKE_PTR(watch->next_page));
        if (watch->is_by_name && watch->list_is_empty)
                watch->handlers->on_deleted(watch->userdata, NULL);
        if (watch->handlers->on_listed)
                watch->handlers->on_listed(watch->userdata);
        return text_replace(&watch->version, version_of(page)) >= 0;
}

static bool page_apply(Watch *watch, const json_t *page) {
        page_begin(watch);
        FOREACH_JSON(item, json_object_get(page, "items"))
                item_apply(watch, item);
        return page_end(watch, page);
}

/* The server writes a list as one line, with the items last. Decoded, they take several times the memory of
 * their text, so only one is decoded at a time. False if the text has another form. */
static bool large_page_apply(Watch *watch, const char *text, size_t size) {
        static const char start[] = ",\"items\":[", finish[] = "]}";
        const char *next = memmem(text, size, start, strlen(start)), *end;
        _cleanup_free_ char *without_items = NULL;
        _cleanup_json_ json_t *page = NULL;

        if (!next || memcmp(text + size - strlen(finish), finish, strlen(finish)) != 0)
                return false;
        next += strlen(start);
        end = text + size - strlen(finish);

        without_items = text_printf("%.*s%s", (int) (next - text), text, finish);
        page = api_decode(without_items, strlen(strempty(without_items)));
        if (!page_prepare(page))
                return false;

        page_begin(watch);
        while (next < end) {
                json_error_t error;
                _cleanup_json_ json_t *item =
                        json_loadb(next, end - next, JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &error);

                if (!item_prepare(page, item))
                        return false;
                item_apply(watch, item);
                next += error.position;
                if (next < end && *next++ != ',')
                        return false;
        }
        return page_end(watch, page);
}

static bool on_large_page_line(void *userdata, const char *line, size_t size) {
        Watch *watch = userdata;

        watch->large_page_applied = watch->large_page_applied || large_page_apply(watch, line, size);
        return watch->large_page_applied;
}

static void handle_page_failure(Watch *watch, const ApiReply *reply) {
        /* A continue token that the server refuses, for whatever reason, will not work later. */
        if (reply->status != API_INTERRUPTED)
                start_over(watch);
        handle_failure(watch, reply);
}

static void on_large_page_end(void *userdata, const ApiReply *reply) {
        Watch *watch = userdata;

        if (watch->large_page_applied) {
                send_request(watch, 0);
                return;
        }

        if (reply->unusable || api_status_is_success(reply->status)) {
                watch->uses_large_pages = false;
                list_again(watch, reply->unusable ? reply->message : "the answer is not a list on one line");
        } else
                handle_page_failure(watch, reply);
        send_request(watch, back_off(watch));
}

static void on_page(void *userdata, const ApiReply *reply) {
        Watch *watch = userdata;
        bool applied = false;

        if (reply->unusable) {
                watch->page_size = DIV_ROUND_UP(watch->page_size, 2);
                list_again(watch, reply->message);
        } else if (reply->status == API_NOT_FOUND && watch->is_optional) {
                /* The server may be upgraded, so the list is tried again. */
                start_over(watch);
                (void) page_apply(watch, NULL);
        } else if (!reply->body)
                handle_page_failure(watch, reply);
        else if (!page_prepare(reply->body))
                list_again(watch, "the answer is not a list");
        else
                applied = page_apply(watch, reply->body);

        send_request(watch, applied ? 0 : back_off(watch));
}

/* False if the watch cannot go on. */
static bool event_apply(Watch *watch, const char *type, json_t *object) {
        if (streq(type, "ERROR")) {
                int64_t code = json_get_integer(object, "code");

                handle_failure(watch, &(ApiReply){ code >= 400 && code < 600 ? (int) code : 500,
                                                   json_get_string(object, "message") ?: "the watch failed",
                                                   .cause = api_status_cause(object) });
                return false;
        }

        if (!TEXT_IN(strempty(type), "ADDED", "MODIFIED", "DELETED", "BOOKMARK") || !version_of(object) ||
            !json_get_string(object, "kind") || !json_get_string(object, "apiVersion")) {
                list_again(watch, "an event could not be decoded");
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

static void on_watch_end(void *userdata, const ApiReply *reply) {
        Watch *watch = userdata;
        bool healthy = reply->duration >= api_timing(watch->api)->stable,
             orderly = api_status_is_success(reply->status);

        if (healthy) {
                watch->backoff = (Backoff){};
                watch->warned = false;
        }

        if (reply->unusable)
                list_again(watch, reply->message);
        else if (!orderly)
                handle_failure(watch, reply);

        send_request(watch, healthy && orderly && !watch->failed ? 0 : back_off(watch));
}

/* A list names no resourceVersion, so that its result is never older than what was seen before. */
static char *request_path(const Watch *watch, int64_t seconds) {
        char *path = watch->version
                             ? text_printf("%s?watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRIi64,
                                           watch->path, seconds)
                             : text_printf("%s?limit=%u", watch->path,
                                           watch->uses_large_pages ? LARGE_PAGE_SIZE : watch->page_size);

        path = api_path_add_parameter(path, "fieldSelector", watch->selector);
        path = api_path_add_parameter(path, "resourceVersion", watch->version);
        return api_path_add_parameter(path, "continue", watch->next_page);
}

/* Sends the next list or watch request. The client does the waiting, since it can cut that short when it
 * comes back up. */
static void send_request(Watch *watch, usec_t not_before) {
        usec_t least = api_timing(watch->api)->watch_min,
               lifetime = least + least * arc4random_uniform(1024) / 1024;
        _cleanup_free_ char *path = request_path(watch, DIV_ROUND_UP(lifetime, USEC_PER_SEC));
        ApiRequest request = { .verb = API_GET, .path = path, .not_before = not_before };
        ApiHandler on_end = on_page;

        if (watch->version) {
                request.on_line = on_line;
                request.lifetime = lifetime;
                on_end = on_watch_end;
        } else if (watch->uses_large_pages) {
                request.on_line = on_large_page_line;
                request.lifetime = LARGE_PAGE_TIMEOUT_USEC;
                on_end = on_large_page_end;
        }

        watch->failed = watch->large_page_applied = false;
        if (!path || api_call(watch->api, &request, on_end, watch, &watch->call) < 0)
                timer_set(&watch->retry, back_off(watch));
}

static void on_retry(void *userdata) {
        send_request(userdata, 0);
}

Watch *watch_free(Watch *watch) {
        if (!watch)
                return NULL;

        api_call_cancel(watch->call);
        timer_done(&watch->retry);
        start_over(watch);
        free(watch->path);
        free(watch->selector);
        return mfree(watch);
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
                .page_size = target->name ? 1 : target->page_size,
                .is_by_name = target->name,
                .is_optional = target->is_optional,
                .uses_large_pages = target->is_indexed,
        };
        if (!watch->path ||
            text_replace(&watch->selector,
                         target->name ? AT("metadata.name=%s", target->name) : target->field_selector) < 0 ||
            timer_init(&watch->retry, event, on_retry, watch) < 0)
                return -ENOMEM;

        send_request(watch, 0);
        *ret = TAKE_PTR(watch);
        return 0;
}
