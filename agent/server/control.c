/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/control.h"

#include <microhttpd.h>

#include "base/text.h"
#include "keelet/control.h"
#include "pod/describe.h"
#include "server/lists.h"
#include "server/log-route.h"
#include "server/lookup.h"
#include "server/memory-routes.h"
#include "server/metrics-routes.h"
#include "server/node-routes.h"
#include "server/overhead-report.h"
#include "server/session.h"

/* For "NAMESPACE/NAME" and what may follow it. */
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

int control_route(HttpRequest *request, const char *method, const char *path, void *userdata) {
        static const struct {
                const char *path;
                json_t *(*report)(const ServerContext *server);
        } routes[] = {
                { ROUTE_STATUS, report_status },
                { ROUTE_OVERHEAD, report_overhead },
        };
        const ServerContext *server = userdata;
        const char *pod_path = startswith(path, ROUTE_PODS "/");

        if (is_node_route(path))
                return reply_node_route(request, userdata, method, path);
        if (pod_path && (streq(method, MHD_HTTP_METHOD_GET) || endswith(path, ROUTE_POD_EXEC)))
                return reply_about_pod(request, userdata, method, pod_path);
        if (!streq(method, MHD_HTTP_METHOD_GET))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");
        if (streq(path, ROUTE_DEVICES))
                return http_reply_json(request, devices_report(server->devices));
        if (is_list_route(path))
                return reply_list(request, server, path);
        if (startswith(path, ROUTE_PREFIX) && is_metrics_route(path + strlen(ROUTE_PREFIX)))
                return reply_metrics_route(request, userdata, path + strlen(ROUTE_PREFIX));
        if (is_memory_route(path))
                return reply_memory_route(
                        request, &(MemoryView){ server->evictor, server->history, server->view->node->name },
                        path);

        for (size_t i = 0; i < ELEMENTSOF(routes); i++)
                if (streq(routes[i].path, path))
                        return http_reply_json(request, routes[i].report(userdata));
        return http_reply_error(request, MHD_HTTP_NOT_FOUND, "there is no route %s", path);
}
