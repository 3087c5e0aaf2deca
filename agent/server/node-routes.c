/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/node-routes.h"

#include <microhttpd.h>

#include "cluster/assigned-pod.h"
#include "keelet/control.h"
#include "server/lists.h"

bool is_node_route(const char *path) {
        return TEXT_IN(path, ROUTE_CORDON, ROUTE_UNCORDON, ROUTE_DRAIN, ROUTE_LEAVE, ROUTE_FORGET);
}

/* A pod that the request would delete, with data that the request does not give up. */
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
                                : MAX(standalone_cordon(server->standalone), CORDON_CLOSED);
        const PodView *with_data =
                streq(path, ROUTE_DRAIN) ? find_pod_with_data(request, server, standalone_drains) : NULL;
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

int reply_node_route(HttpRequest *request, const ServerContext *server, const char *method,
                     const char *path) {
        if (!streq(method, MHD_HTTP_METHOD_POST))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only POST is allowed");
        if (!http_peer_is_root(request))
                return http_reply_error(request, MHD_HTTP_FORBIDDEN, "only root may do this; use sudo");
        if (streq(path, ROUTE_FORGET))
                return reply_forget(request, server);
        return streq(path, ROUTE_LEAVE) ? reply_leave(request, server) : reply_cordon(request, server, path);
}
