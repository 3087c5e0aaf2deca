/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/lists.h"

#include <microhttpd.h>

#include "api/label-selector.h"
#include "api/match.h"
#include "keelet/control.h"
#include "pod/describe.h"
#include "standalone/cordon.h"

static Kind kind_of_route(const char *path) {
        Kind kind = 0;

        while (kind <= KIND_POD && !streq(startswith(path, ROUTE_PREFIX), kind_names[kind].plural))
                kind++;
        return kind;
}

bool is_list_route(const char *path) {
        return kind_of_route(path) <= KIND_POD || streq(path, ROUTE_EVENTS);
}

json_t *list_pods(const NodeView *view) {
        json_t *items = json_array();

        FOREACH_POD_VIEW(pod, view->pods)
                if (pod_is_visible(pod->state))
                        json_append(&items, pod_to_json(pod));
        return items;
}

int reply_list(HttpRequest *request, const ServerContext *server, const char *path) {
        _cleanup_json_ json_t *items = NULL;
        _cleanup_(arena_done) Arena arena = {};
        Kind kind = kind_of_route(path);
        const KindNames *names = kind <= KIND_POD ? &kind_names[kind] : &(const KindNames){ "Event", "v1" };
        SelectorTerm selector;
        json_t *item, *selected;
        size_t index;
        Error error;

        if (label_selector_parse(&arena, strempty(http_parameter(request, "labelSelector")), &selector,
                                 &error) < 0)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.message);

        items = kind <= KIND_POD
                        ? (kind == KIND_POD ? list_pods(server->view)
                                            : standalone_list_objects(server->standalone, kind))
                        : event_log_to_json(server->view->node->events, server->view->node->name, NULL);
        selected = items ? json_array() : NULL;
        json_array_foreach(items, index, item)
                if (selector_matches(&selector, item))
                        json_append(&selected, json_incref(item));

        return http_reply_json(request,
                               json_pack("{s:s, s:s+, s:{}, s:o}", "apiVersion", names->api_version, "kind",
                                         names->kind, "List", "metadata", "items", selected));
}
