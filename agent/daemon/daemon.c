/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/daemon.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/work.h"
#include "config/flags.h"
#include "config/load.h"
#include "daemon/agent.h"
#include "daemon/startup.h"
#include "image/provider-config.h"
#include "metrics/sampler.h"
#include "metrics/volume-stats.h"
#include "node/capacity.h"
#include "node/kernel-tunables.h"
#include "server/control.h"
#include "server/kubelet-routes.h"
#include "server/pod-resources.h"

#define EXIT_TIMEOUT_USEC (45 * USEC_PER_SEC)
#define WORK_TIMEOUT_USEC (5 * USEC_PER_SEC)
#define EXIT_POLL_USEC (50 * USEC_PER_MSEC)

typedef struct Daemon {
        const json_t *flags;
        sd_event *event;
        Machine machine;
        NodeName node_name;

        Config *config;
        FileReports config_reports;

        Agent agent;
        ServerContext server;
        OverheadCache overheads;
        HttpServer *control;
        PodResourcesServer pod_resources;

        Timer exit;
        usec_t exit_deadline;
} Daemon;

static void daemon_done(Daemon *daemon) {
        timer_done(&daemon->exit);
        pod_resources_done(&daemon->pod_resources);
        control_socket_close(daemon->control, CONTROL_SOCKET_PATH);
        listeners_free(daemon->server.listeners);
        sampler_free(daemon->server.sampler);
        json_decref(daemon->overheads.report);
        volume_stats_free(daemon->server.volume_stats);
        agent_done(&daemon->agent);
        file_reports_done(&daemon->config_reports);
        config_free(daemon->config);
        sd_event_unref(daemon->event);
}

/* Warns of the settings that only a restart can change. Pods' limits follow the topology policies, so those
 * stay as they were. */
static void check_reload(const Config *old, Config *config, Problems *problems) {
        _cleanup_json_ json_t *before = topology_config_to_json(&old->topology),
                              *after = topology_config_to_json(&config->topology);
        bool is_none = topology_policies_are_none(&old->topology.policies) &&
                       topology_policies_are_none(&config->topology.policies);

        FOREACH_JSON_MEMBER(setting, value, is_none ? NULL : after) {
                if (json_equal(value, json_object_get(before, setting)))
                        continue;
                if (streq(setting,
                          "reservedSystemCPUs")) /* Allocatable would change, and the pools would not */
                        problem_error(problems, setting, "a reload cannot change this; restart keelet");
                else
                        problem_warning(problems, setting, "takes effect when keelet is restarted");
        }
        config->topology.policies = old->topology.policies;

        if (!streq(config->runtime_endpoint, old->runtime_endpoint))
                problem_warning(problems, "containerRuntimeEndpoint",
                                "takes effect when keelet is restarted");
        if (!streq(config->cgroup_root, old->cgroup_root))
                problem_warning(problems, "cgroupRoot", "takes effect when keelet is restarted");
}

/* Each pull reads the providers' files again, so a problem in them need not keep the other pods from
 * running. */
static void check_credential_providers(const Config *config, Problems *problems) {
        _cleanup_(problems_done) Problems found = {};

        provider_config_free(provider_config_load(config->credential_provider_config,
                                                  config->credential_provider_dir, &found));
        FOREACH_ITEM(problem, found)
                problem_warning(problems, "", "%s", problem->message);
}

/* Logs the problems and keeps them for the status. NULL if the configuration cannot be used. */
static Config *read_config(Daemon *daemon) {
        FileReports *reports = &daemon->config_reports;
        _cleanup_(config_freep) Config *config = NULL;
        Problems *general;

        file_reports_done(reports);
        config = config_load(daemon->flags, reports);
        if (!config) {
                (void) log_oom();
                return NULL;
        }

        general = &reports->items[flag_text(daemon->flags, "config") ? 1 : 0].problems;
        daemon->machine.swap = swap_read();
        config_check_machine(config, &daemon->machine, general);
        if (config->credential_provider_config && config->credential_provider_dir)
                check_credential_providers(config, &reports->items[0].problems);
        if (daemon->config)
                check_reload(daemon->config, config, general);

        if (file_reports_have(reports, SEVERITY_REFUSAL))
                config = config_free(config);
        if (!config && daemon->config)
                problem_warning(general, "", "the previous configuration stays in force");

        file_reports_log(reports);
        if (config)
                log_open(config_log_level(config));
        return TAKE_PTR(config);
}

static int apply_config(Daemon *daemon) {
        control_socket_grant(CONTROL_SOCKET_PATH, daemon->config->socket_group);
        listeners_configure(daemon->server.listeners);
        return agent_load_sources(&daemon->agent);
}

/* Pending manifest changes are read first, so that a user who has just saved a file sees its effect. */
static int on_request(HttpRequest *request, const char *method, const char *path, void *userdata) {
        Daemon *daemon = userdata;

        standalone_flush(daemon->agent.standalone);
        return control_route(request, method, path, &daemon->server);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
        Daemon *daemon = userdata;
        Config *config;

        (void) sd_notify(false, "RELOADING=1");
        config = read_config(daemon);
        if (config) {
                Config *old = daemon->config;

                daemon->config = config;
                agent_set_config(&daemon->agent, config);
                config_free(old);
                log_info("Reloaded the configuration.");
        }

        (void) apply_config(daemon);
        if (daemon->agent.cluster)
                cluster_reload(daemon->agent.cluster);
        (void) sd_notify(false, "READY=1");
        return 0;
}

static void exit_when_quiet(void *userdata) {
        Daemon *daemon = userdata;

        daemon->agent.node.exiting = true;
        if (pod_manager_is_starting_pods(daemon->agent.manager) && clock_monotonic() < daemon->exit_deadline)
                timer_set_after(&daemon->exit, EXIT_POLL_USEC);
        else
                (void) sd_event_exit(daemon->event, 0);
}

static int on_terminate(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
        Daemon *daemon = userdata;

        (void) sd_notify(false, "STOPPING=1");
        daemon->exit_deadline = daemon->exit_deadline ?: clock_monotonic() + EXIT_TIMEOUT_USEC;
        exit_when_quiet(daemon);
        return 0;
}

static int start(Daemon *daemon) {
        Agent *agent = &daemon->agent;
        int r;

        cgroup_root_set(daemon->config->cgroup_root);
        if (!daemon->config->protect_kernel_defaults)
                kernel_tunables_apply(SYSCTL_DIRECTORY);

        daemon->machine.storage_bytes = storage_capacity(daemon->config->root_dir);
        if (timer_init(&daemon->exit, daemon->event, exit_when_quiet, daemon) < 0)
                return log_oom();

        r = agent_init(agent, daemon->event, daemon->config, &daemon->machine, daemon->node_name.text);
        if (r < 0)
                return r;

        daemon->server = (ServerContext){
                .view = pod_manager_view(agent->manager),
                .manager = agent->manager,
                .evictor = agent->evictor,
                .history = agent->history,
                .advisor = agent->advisor,
                .housekeeper = agent->housekeeper,
                .resources = agent->resources,
                .csi = agent->csi,
                .standalone = agent->standalone,
                .assigned = agent->assigned,
                .cluster = agent->cluster,
                .config = &daemon->config_reports,
                .sampler = sampler_new(pod_manager_view(agent->manager)),
                .volume_stats =
                        volume_stats_new(pod_manager_view(agent->manager), csi_manager_table(agent->csi)),
                .overheads = &daemon->overheads,
                .flags = daemon->flags,
                .started = clock_realtime(),
        };
        daemon->server.listeners = listeners_new(&agent->node, cluster_api(agent->cluster), kubelet_route,
                                                 healthz_route, &daemon->server);
        if (!daemon->server.sampler || !daemon->server.volume_stats || !daemon->server.listeners)
                return log_oom();

        pod_resources_listen(&daemon->pod_resources, daemon->server.view, agent->resources);
        return control_socket_listen(daemon->event, CONTROL_SOCKET_PATH, on_request, daemon,
                                     &daemon->control)
                       ?: apply_config(daemon);
}

int daemon_run(const json_t *flags) {
        _cleanup_(daemon_done) Daemon daemon = { .flags = flags };
        int r = machine_read(&daemon.machine);

        if (r < 0)
                return log_error_errno(r, "Cannot read the machine's capacity: %m");

        daemon.config = read_config(&daemon);
        if (!daemon.config)
                return -ENOEXEC;

        r = node_name_find(daemon.config, &daemon.node_name) ?: event_loop_new(on_reload, on_terminate, &daemon, &daemon.event) ?: start(&daemon);
        if (r < 0)
                return r;

        log_info("keelet " PACKAGE_VERSION " is running on node %s.", daemon.node_name.text);
        (void) sd_notify(false, "READY=1");
        r = sd_event_loop(daemon.event);

        /* All stored state survives a crash, so exiting is safe while a thread hangs on a dead mount. */
        if (!work_stop_all(WORK_TIMEOUT_USEC)) {
                log_warning("Exiting while a file system does not answer.");
                _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        }
        return r < 0 ? log_error_errno(r, "The event loop failed: %m") : 0;
}
