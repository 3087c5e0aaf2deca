/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/kubelet-routes.h"

#include "server/log-route.h"
#include "server/lookup.h"
#include "server/metrics-routes.h"
#include "server/session.h"

#define FOR_PEOPLE_ONLY "This text is for people. Its format may change.\n\n"

/* An answer shows only that the event loop runs, as with the kubelet. */
int healthz_route(HttpRequest *request, const char *method, const char *path, void *userdata) {
        ServerContext *server = userdata;

        if (!TEXT_IN(path, "/healthz", "/healthz/ping", "/healthz/syncloop"))
                return http_reply_error(request, MHD_HTTP_NOT_FOUND, "there is no route %s", path);

        server->n_pings += !endswith(path, "/syncloop");
        server->n_loop_checks += !endswith(path, "/ping");
        return http_reply_text(request, "text/plain", strdup("ok"));
}

static json_t *report_pods(const ServerContext *server, bool only_running) {
        json_t *items = list_pods(server->view);

        for (size_t i = json_array_size(items); only_running && i-- > 0;)
                if (!streq(json_get_string(json_object_get(json_array_get(items, i), "status"), "phase"),
                           "Running"))
                        (void) json_array_remove(items, i);
        return json_pack("{s:s, s:s, s:{}, s:o}", "apiVersion", "v1", "kind", "PodList", "metadata", "items",
                         items);
}

static json_t *report_config(const ServerContext *server) {
        Config config = *server->view->node->config;

        config.cgroup_driver = server->view->tree->driver ?: config.cgroup_driver;
        return json_pack("{s:o}", "kubeletconfig", config_to_json(&config));
}

static char *format_statusz(const ServerContext *server) {
        return text_printf(
                "kubelet statusz\n" FOR_PEOPLE_ONLY "Started: %s\nUp: %s\nBinary version: " KUBELET_VERSION
                "\nPaths: /configz /flagz /healthz /metrics /pods /stats/summary\n",
                timestamp_format(server->started).text,
                duration_format(MAX(clock_realtime() - server->started, 0) / USEC_PER_SEC * USEC_PER_SEC)
                        .text);
}

/* Only the flags that were given. The URL of manifests and its headers may hold credentials. */
static char *format_flagz(const ServerContext *server) {
        char *buffer = NULL;
        size_t size;
        FILE *stream = open_memstream(&buffer, &size);

        if (!stream)
                return NULL;
        fputs("kubelet flagz\n" FOR_PEOPLE_ONLY, stream);
        FOREACH_JSON_MEMBER(name, value, server->flags) {
                fprintf(stream, "%s=", name);
                if (startswith(name, "manifest-url"))
                        fputs("(hidden)", stream);
                else
                        (void) json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_COMPACT);
                fputc('\n', stream);
        }
        return text_stream_finish(stream, &buffer);
}

/* The paths are containerLogs/NAMESPACE/POD/CONTAINER, portForward/NAMESPACE/POD[/UID], and exec or
 * attach/NAMESPACE/POD[/UID]/CONTAINER. The UID is ignored: for a static pod it is the mirror pod's. */
static int reply_about_pod(HttpRequest *request, const ServerContext *server, const PathParts *parts) {
        bool is_log = streq(parts->part[0], "containerLogs"),
             forwards = streq(parts->part[0], "portForward");
        const char *container = parts->part[parts->count - 1];
        size_t least = forwards ? 3 : 4;
        const PodView *pod;

        if (!server->view->node->config->server.debugging_handlers)
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED,
                                        "this is turned off by enableDebuggingHandlers");
        if (parts->count < least || parts->count > least + !is_log)
                return http_reply_error(request, MHD_HTTP_NOT_FOUND, "write /%s/NAMESPACE/POD%s",
                                        parts->part[0], forwards ? "" : "/CONTAINER");

        pod = pod_lookup(server->view, parts->part[1], parts->part[2]);
        if (!pod || !streq(pod->record->spec->metadata.name, parts->part[2]))
                return http_reply_error(request, MHD_HTTP_NOT_FOUND, "pod \"%s\" does not exist",
                                        parts->part[2]);
        if (is_log)
                return reply_log(request, server->view, pod, container);
        return reply_session(request,
                             forwards                        ? SESSION_PORT_FORWARD
                             : streq(parts->part[0], "exec") ? SESSION_EXEC
                                                             : SESSION_ATTACH,
                             server->view, pod, container);
}

int kubelet_route(HttpRequest *request, const char *method, const char *path, void *userdata) {
        const ServerContext *server = userdata;
        const char *route = startswith(path, "/") ?: "";
        bool is_session;
        PathParts parts;

        path_split(route, &parts);
        is_session = TEXT_IN(parts.part[0], "exec", "attach", "portForward");
        if (!streq(method, MHD_HTTP_METHOD_GET) && !(is_session && streq(method, MHD_HTTP_METHOD_POST)))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");

        if (is_session || streq(parts.part[0], "containerLogs"))
                return reply_about_pod(request, server, &parts);
        if (is_metrics_route(route))
                return reply_metrics_route(request, server, route);
        if (TEXT_IN(route, "pods", "pods/", "runningpods", "runningpods/"))
                return http_reply_json(request, report_pods(server, route[0] == 'r'));
        if (streq(route, "configz"))
                return http_reply_json(request, report_config(server));
        if (TEXT_IN(route, "statusz", "flagz"))
                return http_reply_text(request, "text/plain; charset=utf-8",
                                       route[0] == 's' ? format_statusz(server) : format_flagz(server));
        return healthz_route(request, method, path, userdata);
}
