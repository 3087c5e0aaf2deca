/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/kubelet-metrics.h"

#include "cri/cri.h"
#include "kube-client/request-stats.h"
#include "pod/describe.h"
#include "probe/results.h"
#include "volume/volumes.h"

static void expose_runtime_calls(Exposition *out, const GrpcChannel *channel) {
        static const struct {
                const GrpcMethod *method;
                const char *name;
        } operations[] = {
                { &cri_version, "version" },
                { &cri_status, "status" },
                { &cri_runtime_config, "runtime_config" },
                { &cri_update_runtime_config, "update_runtime_config" },
                { &cri_run_sandbox, "run_podsandbox" },
                { &cri_stop_sandbox, "stop_podsandbox" },
                { &cri_remove_sandbox, "remove_podsandbox" },
                { &cri_sandbox_status, "podsandbox_status" },
                { &cri_list_sandboxes, "list_podsandbox" },
                { &cri_create_container, "create_container" },
                { &cri_start_container, "start_container" },
                { &cri_stop_container, "stop_container" },
                { &cri_remove_container, "remove_container" },
                { &cri_container_status, "container_status" },
                { &cri_list_containers, "list_containers" },
                { &cri_list_container_stats, "list_container_stats" },
                { &cri_update_container, "update_container" },
                { &cri_reopen_log, "reopen_container_log" },
                { &cri_exec_sync, "exec_sync" },
                { &cri_exec, "exec" },
                { &cri_attach, "attach" },
                { &cri_port_forward, "port_forward" },
                { &cri_image_status, "image_status" },
                { &cri_pull_image, "pull_image" },
                { &cri_list_images, "list_images" },
                { &cri_remove_image, "remove_image" },
                { &cri_image_fs_info, "image_fs_info" },
        };
        const GrpcMethodStats *stats[ELEMENTSOF(operations)];

        for (size_t i = 0; i < ELEMENTSOF(operations); i++)
                stats[i] = grpc_channel_stats(channel, operations[i].method);

        expose_family(out, "kubelet_runtime_operations_total", "Calls to the container runtime.");
        for (size_t i = 0; i < ELEMENTSOF(operations); i++)
                if (stats[i])
                        expose(out, LABELS("operation_type", operations[i].name),
                               (double) stats[i]->durations.count);

        expose_family(out, "kubelet_runtime_operations_errors_total",
                      "Calls to the container runtime that failed.");
        for (size_t i = 0; i < ELEMENTSOF(operations); i++)
                if (stats[i])
                        expose(out, LABELS("operation_type", operations[i].name),
                               (double) stats[i]->n_errors);

        expose_typed_family(out, "kubelet_runtime_operations_duration_seconds", "histogram",
                            "How long calls to the container runtime took.");
        for (size_t i = 0; i < ELEMENTSOF(operations); i++)
                if (stats[i])
                        expose_histogram(out, LABELS("operation_type", operations[i].name), operation_bounds,
                                         &stats[i]->durations);
}

static void expose_api_requests(Exposition *out, const Cluster *cluster) {
        expose_family(out, "rest_client_requests_total", "Requests to the API server.");
        for (const RequestStats *stats = request_stats_first(); stats; stats = stats->next)
                FOREACH_ITEM(entry, stats->statuses)
                        expose(out,
                               LABELS("code", entry->status > 0 ? AT("%i", entry->status) : "<error>",
                                      "host", stats->host, "method", stats->method),
                               (double) entry->count);

        expose_typed_family(out, "rest_client_request_duration_seconds", "histogram",
                            "How long requests to the API server took, other than watches.");
        for (const RequestStats *stats = request_stats_first(); stats; stats = stats->next)
                expose_histogram(out, LABELS("host", stats->host, "verb", stats->method), operation_bounds,
                                 &stats->durations);

        /* Untyped, because a counter's name must end in _total, and the kubelet's names do not. */
        expose_typed_family(out, "kubelet_certificate_manager_client_expiration_renew_errors", "untyped",
                            "Failed attempts to obtain a client certificate.");
        expose(out, NULL, (double) cluster_certificate_failures(cluster, CERTIFICATE_CLIENT));
        expose_typed_family(out, "kubelet_server_expiration_renew_errors", "untyped",
                            "Failed attempts to obtain a serving certificate.");
        expose(out, NULL, (double) cluster_certificate_failures(cluster, CERTIFICATE_SERVING));
}

static void expose_pod_work(Exposition *out, const PodMetrics *metrics) {
        static const char *const work[WORKER_OPERATION_COUNT] = { "create", "sync", "kill" };
        static const char *const cgroup_jobs[CGROUP_OPERATION_COUNT] = { "create", "update", "destroy" };

        expose_typed_family(
                out, "kubelet_pod_worker_duration_seconds", "histogram",
                "How long a series of a pod's steps took, without pulls, hooks and grace periods.");
        for (size_t i = 0; i < ELEMENTSOF(work); i++)
                expose_histogram(out, LABELS("operation_type", work[i]), operation_bounds,
                                 &metrics->work[i]);

        expose_typed_family(out, "kubelet_cgroup_manager_duration_seconds", "histogram",
                            "How long changes to pods' cgroups took.");
        for (size_t i = 0; i < ELEMENTSOF(cgroup_jobs); i++)
                expose_histogram(out, LABELS("operation_type", cgroup_jobs[i]), operation_bounds,
                                 &metrics->cgroup_jobs[i]);

        expose_typed_family(out, "kubelet_pleg_relist_duration_seconds", "histogram",
                            "How long the runtime took to list all sandboxes and containers.");
        expose_histogram(out, NULL, operation_bounds, &metrics->listings);
        expose_typed_family(
                out, "kubelet_pleg_relist_interval_seconds", "histogram",
                "The time between such listings. keelet does not depend on them to notice exits.");
        expose_histogram(out, NULL, operation_bounds, &metrics->listing_intervals);
}

/* A plugin's directory has '~' where its name has '/'. */
static FieldPath plugin_name(const char *directory) {
        return field_path("kubernetes.io/%s", directory + strlen(PLUGIN_PREFIX));
}

typedef struct VolumeCount {
        const char *plugin;
        unsigned desired, actual;
} VolumeCount;
typedef ARRAY(VolumeCount) VolumeCounts;

static VolumeCount *find_count(VolumeCounts *counts, const char *plugin) {
        FOREACH_ITEM(count, *counts)
                if (streq(count->plugin, plugin))
                        return count;
        return ARRAY_APPEND(*counts);
}

/* A claim that has not been read has no plugin yet, and does not count. */
static void count_volumes(VolumeCounts *counts, const PodView *pod) {
        bool is_desired = pod->state->has_node_state &&
                          !(pod_is_terminating(pod->state) && pod_has_stopped(pod->state));
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(volume, pod->record->spec->volumes) {
                VolumeLocation location;
                VolumeCount *count;

                if (!volume_is_wanted(pod->state, NULL, volume) ||
                    volume_locate(&arena, pod->record, volume, &location, &(Error){}) < 0 ||
                    !(count = find_count(counts, location.plugin)))
                        continue;
                count->plugin = location.plugin;
                count->desired += is_desired;
                count->actual += pod->state->volumes.setup == SETUP_READY;
        }
}

static void expose_storage_operation(Exposition *out, const char *name, const char *plugin, bool failed,
                                     const Histogram *durations) {
        if (durations->count > 0)
                expose_histogram(out,
                                 LABELS("migrated", "false", "operation_name", name, "status",
                                        failed ? "fail-unknown" : "success", "volume_plugin", plugin),
                                 operation_bounds, durations);
}

static void expose_csi_operations(Exposition *out, const CsiDriver *driver) {
        static const char *const names[CSI_ACTION_COUNT] = {
                [CSI_STAGE] = "mount_device",      [CSI_PUBLISH] = "volume_mount",
                [CSI_EXPAND] = "volume_fs_resize", [CSI_UNPUBLISH] = "volume_unmount",
                [CSI_UNSTAGE] = "unmount_device",
        };
        const FieldPath plugin = field_path("kubernetes.io/csi:%s", driver->name);

        for (CsiAction action = 0; action < CSI_ACTION_COUNT; action++)
                for (unsigned failed = 0; names[action] && failed < 2; failed++)
                        expose_storage_operation(out, names[action], plugin.text, failed,
                                                 &driver->durations[action][failed]);
}

static void expose_volumes(Exposition *out, const ServerContext *server) {
        VolumeCounts counts = {};

        FOREACH_POD_VIEW(pod, server->view->pods)
                count_volumes(&counts, pod);

        expose_family(out, "volume_manager_total_volumes", "Volumes that pods need, and that are set up.");
        FOREACH_ITEM(count, counts) {
                const FieldPath plugin = plugin_name(count->plugin);

                expose(out, LABELS("plugin_name", plugin.text, "state", "desired_state_of_world"),
                       count->desired);
                expose(out, LABELS("plugin_name", plugin.text, "state", "actual_state_of_world"),
                       count->actual);
        }
        free(counts.items);

        expose_typed_family(out, "storage_operation_duration_seconds", "histogram",
                            "How long it took to set up, grow or take down a volume.");
        FOREACH_ITEM(mounts, pod_manager_metrics(server->manager)->mounts)
                expose_storage_operation(out, "volume_mount", plugin_name(mounts->plugin).text,
                                         mounts->failed, &mounts->durations);
        FOREACH_LIST(driver, &csi_manager_drivers(server->csi)->list, drivers)
                expose_csi_operations(out, driver);
}

void expose_operations(Exposition *out, const ServerContext *server) {
        expose_runtime_calls(out, server->view->runtime->channel);
        if (server->cluster)
                expose_api_requests(out, server->cluster);
        expose_pod_work(out, pod_manager_metrics(server->manager));
        expose_volumes(out, server);
}

typedef void ProbeWriter(Exposition *out, const Metadata *pod, const char *container, const char *kind,
                         const ProbeStats *stats);

static void expose_probe_results(Exposition *out, const Metadata *pod, const char *container,
                                 const char *kind, const ProbeStats *stats) {
        static const char *const results[] = { "successful", "failed", "unknown" };
        const int64_t counts[] = { stats->successes.count, stats->n_failed, stats->n_unknown };

        for (size_t i = 0; i < ELEMENTSOF(results); i++)
                expose(out,
                       LABELS("container", container, "namespace", pod->namespace, "pod", pod->name,
                              "pod_uid", pod->uid, "probe_type", kind, "result", results[i]),
                       (double) counts[i]);
}

static void expose_probe_durations(Exposition *out, const Metadata *pod, const char *container,
                                   const char *kind, const ProbeStats *stats) {
        expose_histogram(out,
                         LABELS("container", container, "namespace", pod->namespace, "pod", pod->name,
                                "probe_type", kind),
                         operation_bounds, &stats->successes);
}

/* Leaves out deleted pods, since a new pod may have the same name and so the same labels. */
static void expose_each_probe(Exposition *out, const ServerContext *server, ProbeWriter *writer) {
        FOREACH_POD_VIEW(pod, server->view->pods) {
                if (pod->state->deleted || pod_is_terminal(pod->state))
                        continue;
                FOREACH_ITEM(container, pod->state->containers)
                        for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
                                const ProbeStats *stats = pod_probe_stats(pod, container, kind);

                                if (stats)
                                        writer(out, &pod->record->spec->metadata, container->spec->name,
                                               probe_kind_names[kind], stats);
                        }
        }
}

void expose_probes(Exposition *out, const ServerContext *server) {
        expose_family(out, "prober_probe_total", "Results of a container's probe.");
        expose_each_probe(out, server, expose_probe_results);
        expose_typed_family(out, "prober_probe_duration_seconds", "histogram",
                            "How long successful probes took.");
        expose_each_probe(out, server, expose_probe_durations);
}

/* Both checks of /healthz ask only that the event loop runs, as it does when it answers this request. */
void expose_health_checks(Exposition *out, const ServerContext *server) {
        static const char *const names[] = { "ping", "syncloop" };
        const int64_t counts[] = { server->n_pings, server->n_loop_checks };

        expose_family(out, "kubernetes_healthcheck", "Whether a check of /healthz passes.");
        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                expose(out, LABELS("name", names[i], "type", "healthz"), 1);
        expose_family(out, "kubernetes_healthchecks_total", "Checks that requests for /healthz have run.");
        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                expose(out, LABELS("name", names[i], "status", "success", "type", "healthz"),
                       (double) counts[i]);
}
