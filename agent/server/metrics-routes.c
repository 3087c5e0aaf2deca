/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/metrics-routes.h"

#include "metrics/formats.h"
#include "metrics/sampler.h"
#include "server/agent-metrics.h"

bool is_metrics_route(const char *route) {
        return TEXT_IN(route, "metrics", "metrics/cadvisor", "metrics/resource", "stats/summary");
}

/* With a snapshot, it is the one for the route. Without, the agent's. */
static int reply_exposition(HttpRequest *request, const char *route, const Snapshot *snapshot,
                            const ServerContext *server) {
        _cleanup_free_ char *buffer = NULL;
        size_t size;
        Exposition exposition = { open_memstream(&buffer, &size) };

        if (!exposition.out)
                return -ENOMEM;
        if (!snapshot)
                expose_agent(&exposition, server);
        else if (endswith(route, "/cadvisor"))
                expose_cadvisor(&exposition, snapshot);
        else
                expose_resources(&exposition, snapshot);
        return http_reply_text(request, EXPOSITION_CONTENT_TYPE,
                               text_stream_finish(exposition.out, &buffer));
}

static int reply_snapshot(HttpRequest *request, const char *method, const char *path, void *userdata) {
        if (!userdata)
                return -ENOMEM;
        return endswith(path, "/summary") ? http_reply_json(request, stats_summary(userdata))
                                          : reply_exposition(request, path, userdata, NULL);
}

static void on_sampled(void *userdata, const Snapshot *snapshot) {
        http_continue(userdata, reply_snapshot, (void *) snapshot);
}

int reply_metrics_route(HttpRequest *request, const ServerContext *server, const char *route) {
        unsigned details = streq(route, "stats/summary")      ? DETAIL_NETWORK | DETAIL_RATES | DETAIL_DISKS
                           : streq(route, "metrics/cadvisor") ? DETAIL_NETWORK
                                                              : 0;
        SampleRequest *sample;

        if (streq(route, "metrics"))
                return reply_exposition(request, route, NULL, server);

        sample = sampler_ask(server->sampler, details, on_sampled, request);
        if (!sample)
                return -ENOMEM;
        http_defer(request, sample_request_cancel, sample);
        return 0;
}
