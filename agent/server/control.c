/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/control.h"

#include <microhttpd.h>

#include "base/text.h"
#include "keelet/control.h"
#include "pod/status.h"
#include "server/cordon-routes.h"
#include "server/lists.h"
#include "server/log-route.h"
#include "server/memory-routes.h"
#include "server/overhead-report.h"

/* A static pod also answers to the name in its file, without the node's. */
static const Pod *find_pod(const PodManager *manager, const char *namespace, const char *name) {
        const Pod *pod, *by_written_name = NULL;

        TAILQ_FOREACH(pod, &manager->pods, pods) {
                if (!pod_is_visible(pod) || !streq(pod_metadata(pod)->namespace, namespace))
                        continue;
                if (streq(pod_metadata(pod)->name, name))
                        return pod;
                if (streq(pod->record.spec->origin.written_name, name))
                        by_written_name = pod;
        }
        return by_written_name;
}

/* For "NAMESPACE/NAME" and what may follow it. */
static int reply_about_pod(HttpRequest *request, const NodeView *view, const char *path) {
        const char *slash = strchrnul(path, '/'), *rest = *slash ? strchrnul(slash + 1, '/') : slash;
        _cleanup_free_ char *namespace = strndup(path, (size_t) (slash - path));
        _cleanup_free_ char *name = *slash ? strndup(slash + 1, (size_t) (rest - slash - 1)) : strdup("");
        const Pod *pod;

        if (!namespace || !name)
                return -ENOMEM;

        pod = find_pod(view->manager, namespace, name);
        if (!pod)
                return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                        "pod \"%s\" not found in namespace \"%s\"", name, namespace);
        if (isempty(rest))
                return http_reply_json(request, pod_to_json(pod));
        if (streq(rest, ROUTE_POD_DETAILS))
                return http_reply_json(request, report_pod_details(pod));
        if (streq(rest, ROUTE_POD_LOG))
                return reply_log(request, view->manager, pod);
        return http_reply_error(request, MHD_HTTP_NOT_FOUND, "a pod has no route %s", rest);
}

int control_route(HttpRequest *request, const char *method, const char *path, void *userdata) {
        static const struct {
                const char *path;
                json_t *(*report)(const NodeView *view);
        } routes[] = {
                { ROUTE_STATUS, report_status },
                { ROUTE_OVERHEAD, report_overhead },
        };
        PodManager *manager = ((const NodeView *) userdata)->manager;
        const PodContext *context = &manager->context;
        const char *pod_path = startswith(path, ROUTE_PODS "/");

        if (is_cordon_route(path))
                return reply_cordon_route(request, manager, method, path);
        if (!streq(method, MHD_HTTP_METHOD_GET))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");
        if (is_list_route(path))
                return reply_list(request, manager, path);
        if (pod_path)
                return reply_about_pod(request, userdata, pod_path);
        if (is_memory_route(path))
                return reply_memory_route(
                        request, &(MemoryView){ context->evictor, context->history, context->node_name },
                        path);

        for (size_t i = 0; i < ELEMENTSOF(routes); i++)
                if (streq(routes[i].path, path))
                        return http_reply_json(request, routes[i].report(userdata));
        return http_reply_error(request, MHD_HTTP_NOT_FOUND, "there is no route %s", path);
}
