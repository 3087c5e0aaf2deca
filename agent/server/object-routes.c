/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/object-routes.h"

#include "keelet/control.h"
#include "server/lookup.h"

/* The path is ROUTE_PREFIX "PLURAL/NAMESPACE/NAME", perhaps followed by a subresource. KIND_COUNT if it is
 * not. */
static Kind split_route(const char *path, PathParts *ret) {
        Kind kind = 0;

        path_split(strempty(startswith(path, ROUTE_PREFIX)), ret);
        while (kind <= KIND_POD && !streq(ret->part[0], kind_names[kind].plural))
                kind++;
        return kind <= KIND_POD && (ret->count == 3 || ret->count == 4) ? kind : KIND_COUNT;
}

bool is_object_route(const char *method, const char *path) {
        PathParts parts;
        Kind kind = split_route(path, &parts);

        if (parts.count == 4)
                return kind_is_workload(kind);
        return (kind == KIND_POD || kind == KIND_CLAIM || kind == KIND_JOB) &&
               streq(method, MHD_HTTP_METHOD_DELETE);
}

static int delete_pod(const ServerContext *server, const Metadata *name, Error *error) {
        const PodView *pod = pod_lookup(server->view, name->namespace, name->name);

        return pod ? standalone_delete_pod(server->standalone, pod, error)
                   : error_set(error, -ENOENT, "pod \"%s\" not found in namespace \"%s\"", name->name,
                               name->namespace);
}

static int undo(HttpRequest *request, const ServerContext *server, Kind kind, const Metadata *name,
                Error *error) {
        const char *text = http_parameter(request, "revision") ?: "0";
        int64_t revision = -1;

        if (!streq(text, "file") && (text_to_int64(text, &revision) < 0 || revision < 0))
                return error_set(error, -EINVAL, "the revision must be a number, or \"file\"");
        return standalone_undo_workload(server->standalone, kind, name, revision, error);
}

int reply_object_route(HttpRequest *request, const ServerContext *server, const char *method,
                       const char *path) {
        PathParts parts;
        Kind kind = split_route(path, &parts);
        const Metadata name = { .namespace = parts.part[1], .name = parts.part[2] };
        const FieldPath route = field_path("/%s", strempty(parts.part[3]));
        bool is_history = streq(route.text, ROUTE_WORKLOAD_HISTORY);
        const char *allowed = is_history         ? MHD_HTTP_METHOD_GET
                              : parts.count == 4 ? MHD_HTTP_METHOD_POST
                                                 : MHD_HTTP_METHOD_DELETE;
        json_t *items = NULL;
        Error error;
        int r;

        if (parts.count == 4 &&
            !TEXT_IN(route.text, ROUTE_WORKLOAD_HISTORY, ROUTE_WORKLOAD_RESTART, ROUTE_WORKLOAD_UNDO))
                return http_reply_error(request, MHD_HTTP_NOT_FOUND, "a workload has no route %s",
                                        route.text);
        if (!streq(method, allowed))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only %s is allowed", allowed);
        if (!is_history && !http_peer_is_root(request))
                return http_reply_error(request, MHD_HTTP_FORBIDDEN, "only root may do this; use sudo");

        if (is_history)
                r = standalone_workload_history(server->standalone, kind, &name, &items, &error);
        else if (streq(route.text, ROUTE_WORKLOAD_RESTART))
                r = standalone_restart_workload(server->standalone, kind, &name, &error);
        else if (streq(route.text, ROUTE_WORKLOAD_UNDO))
                r = undo(request, server, kind, &name, &error);
        else if (kind == KIND_CLAIM)
                r = standalone_delete_claim(server->standalone, &name, http_flag(request, "dryRun"), &error);
        else if (kind == KIND_JOB)
                r = standalone_delete_job(server->standalone, &name, &error);
        else
                r = delete_pod(server, &name, &error);

        if (r < 0)
                return http_reply_error(request,
                                        r == -ENOENT   ? MHD_HTTP_NOT_FOUND
                                        : r == -EINVAL ? MHD_HTTP_BAD_REQUEST
                                                       : MHD_HTTP_CONFLICT,
                                        "%s", error.message);
        return http_reply_json(request, is_history ? json_pack("{s:o}", "items", items) : json_object());
}
