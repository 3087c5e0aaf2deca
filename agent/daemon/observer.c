/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/observer.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "config/load.h"
#include "daemon/startup.h"
#include "node/capacity.h"
#include "observer/pods.h"
#include "server/memory-routes.h"
#include "server/socket.h"

#define OBSERVER_STATE_DIR "/var/lib/keelet-observe"

typedef struct Observer {
        sd_event *event;
        Machine machine;
        NodeName node_name;
        Config *config;
        History *history;
        Evictor *evictor;
        Advisor *advisor;
        ObservedPods *observed;
        HttpServer *control;
} Observer;

static void observer_done(Observer *observer) {
        control_socket_close(observer->control, OBSERVER_SOCKET_PATH);
        advisor_free(observer->advisor);
        observed_pods_free(observer->observed);
        evictor_free(observer->evictor);
        history_free(observer->history);
        config_free(observer->config);
        sd_event_unref(observer->event);
}

static json_t *report_status(const Observer *observer) {
        return json_pack("{s:s, s:{s:s}, s:{s:I, s:o*}, s:o}", "version", PACKAGE_VERSION, "node", "name",
                         observer->node_name.text, "observing", "pods",
                         (json_int_t) observed_pods_watched_count(observer->observed), "clusterProblem",
                         json_text(observed_pods_api_problem(observer->observed)), "memory",
                         memory_status(observer->evictor, observed_pods_tree_problem(observer->observed)));
}

static int route(HttpRequest *request, const char *method, const char *path, void *userdata) {
        const Observer *observer = userdata;

        if (!streq(method, MHD_HTTP_METHOD_GET))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is allowed");
        if (streq(path, ROUTE_STATUS))
                return http_reply_json(request, report_status(observer));
        if (is_memory_route(path))
                return reply_memory_route(request,
                                          &(MemoryView){ observer->evictor, observer->history,
                                                         observer->advisor, observer->node_name.text },
                                          path);
        return http_reply_error(
                request, MHD_HTTP_NOT_FOUND,
                "this keelet only observes, and has no route %s; it answers status, top, rank, why, replay and advise",
                path);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
        log_warning("An observer reads its configuration only as it starts. Restart it.");
        return 0;
}

static int on_terminate(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
        return sd_event_exit(sd_event_source_get_event(source), 0);
}

/* The configuration is the kubelet's, so only errors count, and not what keelet would refuse to run with. */
static Config *read_config(const json_t *flags) {
        _cleanup_(file_reports_done) FileReports reports = {};
        Config *config = config_load(flags, &reports);

        if (!config || file_reports_have(&reports, SEVERITY_ERROR)) {
                file_reports_log(&reports);
                return config_free(config);
        }
        log_open(config_log_level(config));
        cgroup_root_set(config->cgroup_root);
        return config;
}

static int start(Observer *observer) {
        int r;

        observer->history = history_new(observer->event, OBSERVER_STATE_DIR "/decisions");
        if (!observer->history)
                return log_oom();

        r = evictor_new(observer->event, observer->history, /* observes= */ true, NULL, NULL,
                        &observer->evictor);
        if (r >= 0)
                r = advisor_new(&(AdvisorContext){ observer->event, observer->evictor, &observer->machine,
                                                   OBSERVER_STATE_DIR },
                                &observer->advisor);
        if (r >= 0)
                r = observed_pods_new(observer->event, observer->config, &observer->machine,
                                      observer->node_name.text, observer->evictor, &observer->observed);
        if (r < 0)
                return log_error_errno(r, "Cannot follow the node's pods: %m");

        r = control_socket_listen(observer->event, OBSERVER_SOCKET_PATH, route, observer,
                                  &observer->control);
        if (r < 0)
                return r;
        control_socket_grant(OBSERVER_SOCKET_PATH, observer->config->socket_group);
        return 0;
}

int observer_run(const json_t *flags) {
        _cleanup_(observer_done) Observer observer = { .config = read_config(flags) };
        int r;

        if (!observer.config)
                return -ENOEXEC;
        r = machine_read(&observer.machine);
        if (r < 0)
                return log_error_errno(r, "Cannot read the machine's capacity: %m");

        r = node_name_find(observer.config, &observer.node_name)
                    ?: event_loop_new(on_reload, on_terminate, NULL, &observer.event) ?: start(&observer);
        if (r < 0)
                return r;

        if (!observer.config->kubeconfig)
                log_warning("Without --kubeconfig, only static pods are known.");
        log_info("keelet " PACKAGE_VERSION " is observing node %s, and will evict nothing.",
                 observer.node_name.text);
        (void) sd_notify(false, "READY=1");
        r = sd_event_loop(observer.event);
        return r < 0 ? log_error_errno(r, "The event loop failed: %m") : 0;
}
