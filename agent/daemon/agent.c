/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/agent.h"

#include "base/log.h"
#include "cgroup/memory.h"
#include "eviction/decision-events.h"
#include "logs/directory.h"
#include "plugin/registry.h"
#include "resource/topology-manager.h"

static void on_node_change(void *userdata) {
        cluster_node_changed(((Agent *) userdata)->cluster);
}

static void on_pod_status_change(void *userdata) {
        cluster_pods_changed(((Agent *) userdata)->cluster);
}

static void on_runtime_classes_change(void *userdata) {
        standalone_cluster_classes_changed(((Agent *) userdata)->standalone);
}

static void on_address_change(void *userdata) {
        pod_manager_address_changed(((Agent *) userdata)->manager);
}

static void on_pressure_change(void *userdata) {
        pod_manager_pressure_changed(((Agent *) userdata)->manager);
}

static void on_runtime_change(void *userdata) {
        pod_manager_runtime_changed(((Agent *) userdata)->manager);
}

static void on_tree_ready(void *userdata) {
        pod_manager_tree_ready(((Agent *) userdata)->manager);
}

static void on_evictor_change(void *userdata) {
        pod_manager_evictor_changed(((Agent *) userdata)->manager);
}

static void on_resources_change(void *userdata) {
        pod_manager_resources_changed(((Agent *) userdata)->manager);
}

static void on_csi_change(void *userdata) {
        pod_manager_csi_changed(((Agent *) userdata)->manager);
}

static int find_secret(void *userdata, const char *pod_uid, const char *name, const DataObject **ret,
                       Error *error) {
        return pod_manager_find_secret(((Agent *) userdata)->manager, pod_uid, name, ret, error);
}

static void on_event(void *userdata, const Event *event) {
        cluster_send_event(((Agent *) userdata)->cluster, event);
}

static void on_advisor_event(void *userdata, const Event *event) {
        node_event(&((Agent *) userdata)->node, event);
}

static void on_decision(void *userdata, const json_t *record) {
        decision_send_events(&((Agent *) userdata)->node, record);
}

static void make_directory(const char *path, mode_t mode) {
        int r = directory_make(path, mode);

        if (r < 0)
                log_warning_errno(r, "Cannot create %s: %m", path);
}

static void make_directories(const Config *config) {
        /* keelet.service makes this one, but keelet may run under a kubelet's unit. */
        make_directory(KEELET_STATE_DIR, 0700);

        /* DaemonSets mount these as host paths that must exist. The modes are the kubelet's. */
        make_directory(config->root_dir, 0750);
        make_directory(FILE_PATH("%s/pods", config->root_dir), 0750);
        make_directory(FILE_PATH("%s/plugins", config->root_dir), 0750);
        make_directory(FILE_PATH("%s/pod-resources", config->root_dir), 0750);
        make_directory(FILE_PATH("%s/checkpoints", config->root_dir), 0700);
        make_directory(config->pod_logs_dir, 0750);
        make_directory(CONTAINER_LOGS_DIR, 0755);
}

static int create_dependencies(Agent *agent) {
        const Config *config = agent->node.config;
        const ResourcePaths paths = { KEELET_STATE_DIR "/devices.json", config->root_dir,
                                      DEVICE_PLUGIN_DIR };
        sd_event *event = agent->node.event;
        int r = node_address_new(event, config->node_ips.prefers_v6, on_address_change, agent,
                                 &agent->node.address);

        if (r < 0)
                return r;
        r = runtime_new(event, config->runtime_endpoint, on_runtime_change, agent, &agent->runtime);
        if (r < 0)
                return r;
        /* The scheduler must learn of a hung runtime even if no pod calls it. */
        if (config->kubeconfig)
                runtime_check_periodically(agent->runtime);
        r = cgroup_tree_new(event, cgroup_unreclaimable_bytes, on_tree_ready, agent, &agent->tree);
        if (r < 0)
                return r;

        agent->history = history_new(event, KEELET_STATE_DIR "/decisions");
        if (!agent->history)
                return -ENOMEM;
        history_set_handler(agent->history, on_decision, agent);
        r = evictor_new(event, agent->history, /* observes= */ false, on_evictor_change, agent,
                        &agent->evictor);
        r = r
                    ?: advisor_new(&(AdvisorContext){ event, agent->evictor, agent->node.machine,
                                                      KEELET_STATE_DIR, on_advisor_event, agent },
                                   &agent->advisor);
        if (r < 0)
                return r;

        r = plugin_registry_new(event, FILE_PATH("%s/plugins_registry", config->root_dir), &agent->plugins);
        if (r < 0)
                return r;
        return resource_manager_new(&agent->node, agent->plugins, &paths, on_resources_change, agent,
                                    &agent->resources)
                       ?: csi_manager_new(&agent->node, agent->plugins,
                                          &(CsiHandlers){ on_csi_change, find_secret, agent }, &agent->csi);
}

static int create_pods(Agent *agent) {
        const PodDependencies dependencies = { &agent->node,   agent->runtime,   agent->tree,
                                               agent->evictor, agent->resources, agent->csi };

        if (pod_manager_new(&dependencies, on_pod_status_change, agent, &agent->manager) < 0)
                return -ENOMEM;
        agent->assigned = assigned_pods_new(agent->manager);
        if (!agent->assigned ||
            standalone_new(agent->manager, assigned_pods_classes(agent->assigned), &agent->standalone) < 0)
                return -ENOMEM;

        return pod_manager_adopt_records(agent->manager) ?: standalone_remember_pods(agent->standalone);
}

int agent_init(Agent *agent, sd_event *event, const Config *config, const Machine *machine,
               const char *node_name) {
        int r;

        event_log_init(&agent->events);
        agent->node = (Node){
                .event = event,
                .name = node_name,
                .config = config,
                .machine = machine,
                .events = &agent->events,
                .cluster = config->kubeconfig ? &agent->cluster_state : NULL,
                .handlers = { on_event, on_node_change, on_pressure_change, agent },
        };

        make_directories(config);
        r = create_dependencies(agent) ?: create_pods(agent);
        if (r < 0)
                return log_error_errno(r, "Cannot take over the node's pods: %m");

        const HousekeeperContext housekeeping = { &agent->node, pod_manager_view(agent->manager),
                                                  agent->history, &pod_manager_actions };
        agent->shutdown = node_shutdown_new(agent->manager);
        if (!agent->shutdown || housekeeper_new(&housekeeping, &agent->housekeeper) < 0 ||
            numa_monitor_new(&housekeeping,
                             topology_manager_assignments(resource_manager_topology(agent->resources)),
                             &agent->numa_monitor) < 0)
                return log_oom();

        const ClusterDependencies cluster = { agent->manager,
                                              agent->assigned,
                                              &agent->cluster_state,
                                              agent->resources,
                                              agent->csi,
                                              on_runtime_classes_change,
                                              agent };
        r = config->kubeconfig ? cluster_new(&cluster, &agent->cluster) : 0;
        return r < 0 ? log_error_errno(r, "Cannot set up the connection to the cluster: %m") : 0;
}

void agent_done(Agent *agent) {
        advisor_free(agent->advisor);
        node_shutdown_free(agent->shutdown);
        numa_monitor_free(agent->numa_monitor);
        housekeeper_free(agent->housekeeper);
        agent->cluster = cluster_free(agent->cluster);
        pod_manager_free(agent->manager);
        standalone_free(agent->standalone);
        assigned_pods_free(agent->assigned);

        plugin_registry_free(agent->plugins);
        resource_manager_free(agent->resources);
        csi_manager_free(agent->csi);
        if (agent->history)
                history_set_handler(agent->history, NULL, NULL);
        evictor_free(agent->evictor);
        history_free(agent->history);
        cgroup_tree_free(agent->tree);
        runtime_free(agent->runtime);
        node_address_free(agent->node.address);
        event_log_done(&agent->events);
}

void agent_set_config(Agent *agent, const Config *config) {
        agent->node.config = config;
        pod_manager_config_changed(agent->manager);
        housekeeper_check_soon(agent->housekeeper);
}

int agent_load_sources(Agent *agent) {
        int r = standalone_configure(agent->standalone);

        return node_shutdown_configure(agent->shutdown) ?: r;
}
