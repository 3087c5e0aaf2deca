/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/control.h"

#include "api/label-selector.h"
#include "api/match.h"
#include "csi/report.h"
#include "keelet/control.h"
#include "pod/describe.h"
#include "resource/topology-manager.h"
#include "server/image-route.h"
#include "server/log-route.h"
#include "server/lookup.h"
#include "server/memory-routes.h"
#include "server/metrics-routes.h"
#include "server/object-routes.h"
#include "server/reports.h"
#include "server/session.h"

static Kind kind_of_route(const char *path) {
        Kind kind = 0;

        while (kind <= KIND_POD && !streq(startswith(path, ROUTE_PREFIX), kind_names[kind].plural))
                kind++;
        return kind;
}

static int reply_list(HttpRequest *request, const ServerContext *server, const char *path) {
        _cleanup_json_ json_t *items = NULL;
        _cleanup_(arena_done) Arena arena = {};
        Kind kind = kind_of_route(path);
        const KindNames *names = kind <= KIND_POD ? &kind_names[kind] : &(const KindNames){ "Event", "v1" };
        SelectorTerm selector;
        json_t *selected;
        Error error;

        if (label_selector_parse(&arena, strempty(http_parameter(request, "labelSelector")), &selector,
                                 &error) < 0)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.message);

        items = kind <= KIND_POD
                        ? (kind == KIND_POD ? list_pods(server->view)
                                            : standalone_list_objects(server->standalone, kind))
                        : event_log_to_json(server->view->node->events, server->view->node->name, NULL);
        selected = items ? json_array() : NULL;
        FOREACH_JSON(item, items)
                if (selector_matches(&selector, item))
                        json_append(&selected, json_incref(item));

        return http_reply_json(request,
                               json_pack("{s:s, s:s+, s:{}, s:o}", "apiVersion", names->api_version, "kind",
                                         names->kind, "List", "metadata", "items", selected));
}

/* Finds a pod whose emptyDir data the request would delete without having deleteEmptyDirData. NULL if there
 * is none. */
static const PodView *find_pod_with_data(HttpRequest *request, const ServerContext *server,
                                         bool (*is_deleted)(const PodView *pod)) {
        if (streq(http_parameter(request, "deleteEmptyDirData"), "true"))
                return NULL;
        FOREACH_POD_VIEW(pod, server->view->pods)
                if (pod_has_empty_dir(pod->record->spec) && !pod->state->deleted &&
                    (!pod_is_terminal(pod->state) || pod_keeps_volumes(pod->state)) && is_deleted(pod))
                        return pod;
        return NULL;
}

static int refuse_for_data(HttpRequest *request, const PodView *pod, const char *action) {
        return http_reply_error(
                request, MHD_HTTP_CONFLICT,
                "pod %s has an emptyDir, whose data %s deletes; add --delete-emptydir-data to go ahead",
                metadata_key(&pod->record->spec->metadata).text, action);
}

static int reply_cordon(HttpRequest *request, const ServerContext *server, const char *path) {
        Cordon cordon = streq(path, ROUTE_UNCORDON) ? CORDON_NONE
                        : streq(path, ROUTE_DRAIN)
                                ? CORDON_DRAINED
                                : MAX(standalone_cordon(server->standalone), CORDON_CORDONED);
        const PodView *with_data = streq(path, ROUTE_DRAIN)
                                           ? find_pod_with_data(request, server, standalone_pod_is_drainable)
                                           : NULL;
        _cleanup_json_ json_t *nodes = NULL;
        int r;

        if (server->view->node->cluster)
                return http_reply_error(request, MHD_HTTP_CONFLICT,
                                        "this node is in a cluster; run \"kubectl %s %s\"",
                                        startswith(path, ROUTE_PREFIX), server->view->node->name);
        if (with_data)
                return refuse_for_data(request, with_data, "a drain");

        r = standalone_set_cordon(server->standalone, cordon);
        if (r < 0)
                return http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
                                        "nothing has changed, because " KEELET_STATE_DIR
                                        " cannot be written: %s",
                                        strerror(-r));
        nodes = standalone_list_objects(server->standalone, KIND_NODE);
        return http_reply_json(request, json_incref(json_array_get(nodes, 0)));
}

static int reply_leave(HttpRequest *request, const ServerContext *server) {
        const PodView *with_data = find_pod_with_data(request, server, pod_is_of_other_node);
        _cleanup_json_ json_t *names = NULL;

        if (with_data)
                return refuse_for_data(request, with_data, "leaving");

        names = assigned_pods_leave_cluster(server->assigned);
        if (server->view->node->cluster && json_array_size(names) == 0)
                return http_reply_error(
                        request, MHD_HTTP_CONFLICT,
                        "this node is still in its cluster; first restart keelet without --kubeconfig");
        return http_reply_json(request, json_pack("{s:O}", "pods", names));
}

static int reply_forget(HttpRequest *request, const ServerContext *server) {
        const char *file = strempty(http_parameter(request, "file"));

        if (!standalone_forget_file(server->standalone, file))
                return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                        "\"%s\" is not among the status's absentFiles", file);
        return http_reply_json(request, json_object());
}

static int reply_node_route(HttpRequest *request, const ServerContext *server, const char *method,
                            const char *path) {
        if (!streq(method, MHD_HTTP_METHOD_POST))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only POST is allowed");
        if (!http_peer_is_root(request))
                return http_reply_error(request, MHD_HTTP_FORBIDDEN, "only root may do this; use sudo");
        if (streq(path, ROUTE_FORGET))
                return reply_forget(request, server);
        return streq(path, ROUTE_LEAVE) ? reply_leave(request, server) : reply_cordon(request, server, path);
}

/* The path is "NAMESPACE/NAME", perhaps followed by a subresource. */
static int reply_about_pod(HttpRequest *request, const ServerContext *server, const char *method,
                           const char *path) {
        const char *container = http_parameter(request, "container");
        FieldPath route;
        PathParts parts;
        const PodView *pod;

        path_split(path, &parts);
        pod = pod_lookup(server->view, parts.part[0], strempty(parts.part[1]));
        route = field_path("/%s%s", strempty(parts.part[2]), parts.count > 3 ? "/" : "");

        if (!pod)
                return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                        "pod \"%s\" not found in namespace \"%s\"", strempty(parts.part[1]),
                                        strempty(parts.part[0]));
        if (streq(route.text, ROUTE_POD_EXEC) && streq(method, MHD_HTTP_METHOD_POST))
                return http_peer_is_root(request)
                               ? reply_session(request, SESSION_EXEC, server->view, pod, container)
                               : http_reply_error(request, MHD_HTTP_FORBIDDEN,
                                                  "only root may do this; use sudo");
        if (!streq(method, MHD_HTTP_METHOD_GET))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");
        if (parts.count == 2)
                return http_reply_json(request, pod_to_json(pod));
        if (streq(route.text, ROUTE_POD_DETAILS))
                return http_reply_json(request, pod_details_to_json(pod));
        if (streq(route.text, ROUTE_POD_LOG))
                return reply_log(request, server->view, pod, container);
        return http_reply_error(request, MHD_HTTP_NOT_FOUND, "a pod has no route %s", route.text);
}

static int reply_topology(HttpRequest *request, const ServerContext *server) {
        Error error;
        json_t *report = topology_manager_report(resource_manager_topology(server->resources), &error);

        return report ? http_reply_json(request, report)
                      : http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", error.message);
}

int control_route(HttpRequest *request, const char *method, const char *path, void *userdata) {
        const ServerContext *server = userdata;
        const char *pod_path = startswith(path, ROUTE_PODS "/");

        if (TEXT_IN(path, ROUTE_CORDON, ROUTE_UNCORDON, ROUTE_DRAIN, ROUTE_LEAVE, ROUTE_FORGET))
                return reply_node_route(request, userdata, method, path);
        if (is_object_route(method, path))
                return reply_object_route(request, server, method, path);
        if (pod_path && (streq(method, MHD_HTTP_METHOD_GET) || endswith(path, ROUTE_POD_EXEC)))
                return reply_about_pod(request, userdata, method, pod_path);
        if (!streq(method, MHD_HTTP_METHOD_GET))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");
        if (streq(path, ROUTE_STATUS))
                return http_reply_json(request, report_status(server));
        if (streq(path, ROUTE_OVERHEAD))
                return http_reply_json(request, report_overhead(server));
        if (streq(path, ROUTE_DEVICES))
                return http_reply_json(request, resource_manager_report(server->resources));
        if (streq(path, ROUTE_IMAGES))
                return reply_images(request, server->view);
        if (streq(path, ROUTE_TOPOLOGY))
                return reply_topology(request, server);
        if (streq(path, ROUTE_VOLUMES))
                return http_reply_json(request, csi_manager_report(server->csi));
        if (kind_of_route(path) <= KIND_POD || streq(path, ROUTE_EVENTS))
                return reply_list(request, server, path);
        if (startswith(path, ROUTE_PREFIX) && is_metrics_route(path + strlen(ROUTE_PREFIX)))
                return reply_metrics_route(request, userdata, path + strlen(ROUTE_PREFIX));
        if (is_memory_route(path))
                return reply_memory_route(request,
                                          &(MemoryView){ server->evictor, server->history, server->advisor,
                                                         server->view->node->name },
                                          path);

        return http_reply_error(request, MHD_HTTP_NOT_FOUND, "there is no route %s", path);
}
