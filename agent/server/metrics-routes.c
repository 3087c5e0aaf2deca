/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/metrics-routes.h"

#include "advice/report.h"
#include "base/file.h"
#include "metrics/formats.h"
#include "metrics/sampler.h"
#include "metrics/volume-stats.h"
#include "pod/describe.h"
#include "server/kubelet-metrics.h"
#include "server/reports.h"

#define OVERHEAD_CACHE_USEC USEC_PER_MINUTE

static void expose_process(Exposition *out) {
        _cleanup_free_ char *sizes = NULL;
        struct timespec time;

        if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) == 0)
                expose_single(out, "process_cpu_seconds_total", "CPU time used by the agent.",
                              (double) time.tv_sec + (double) time.tv_nsec / 1e9);
        if (file_read("/proc/self/statm", KIB, &sizes, NULL) >= 0)
                expose_single(out, "process_resident_memory_bytes", "The agent's resident memory.",
                              strtod(strchrnul(sizes, ' '), NULL) * getpagesize());
}

static void expose_health(Exposition *out, const ServerContext *server) {
        const Sources *sources = standalone_sources(server->standalone);
        const FileReports *const reports[] = { server->config,
                                               &sources->policy_files.reports,
                                               &sources->policy_files.absences,
                                               &sources->manifests.reports,
                                               &sources->manifests.absences,
                                               &sources->urls.reports,
                                               &sources->urls.absences };
        usec_t client = server->cluster ? cluster_certificate_expiry(server->cluster) : 0,
               serving = listeners_certificate_expiry(server->listeners);
        unsigned broken = 0;

        expose_family(out, "keelet_build_info", "Always 1.");
        expose(out, LABELS("version", PACKAGE_VERSION), 1);
        expose_family(out, "kubelet_node_name", "Always 1.");
        expose(out, LABELS("node", server->view->node->name), 1);
        expose_single(out, "keelet_runtime_ready", "Whether the container runtime answers.",
                      server->view->runtime->ready);
        if (server->cluster)
                expose_single(out, "keelet_cluster_connected", "Whether the API server answers.",
                              api_is_up(cluster_api(server->cluster)));
        if (client > 0)
                expose_single(out, "kubelet_certificate_manager_client_ttl_seconds",
                              "Time left of the client certificate.", to_seconds(client - clock_realtime()));
        if (serving > 0)
                expose_single(out, "kubelet_certificate_manager_server_ttl_seconds",
                              "Time left of the serving certificate.",
                              to_seconds(serving - clock_realtime()));

        for (size_t i = 0; i < ELEMENTSOF(reports); i++)
                FOREACH_ITEM(report, *reports[i])
                        broken += problems_have_errors(&report->problems);
        expose_single(out, "keelet_broken_files",
                      "Manifest, policy and configuration files that have an error.", broken);
}

static void expose_pods(Exposition *out, const ServerContext *server) {
        static const char *const states[] = { [RUN_CREATED] = "created",
                                              [RUN_RUNNING] = "running",
                                              [RUN_EXITED] = "exited",
                                              [RUN_UNKNOWN] = "unknown" };
        const PodMetrics *metrics = pod_manager_metrics(server->manager);
        unsigned sandboxes = 0, waiting = 0, runs[ELEMENTSOF(states)] = {};

        FOREACH_POD_VIEW(pod, server->view->pods) {
                sandboxes += pod->state->sandbox.state == RUN_RUNNING;
                waiting += pod_wait_reason(pod) != NULL;
                FOREACH_ITEM(container, pod->state->containers) {
                        runs[container->current.state]++;
                        runs[container->previous.state]++;
                }
        }

        expose_single(out, "kubelet_running_pods", "Pods whose sandbox runs.", sandboxes);
        expose_single(out, "keelet_waiting_pods", "Pods that wait for a place on a node without a cluster.",
                      waiting);
        expose_family(out, "kubelet_running_containers", "Containers, by state.");
        for (RunState state = RUN_CREATED; state <= RUN_UNKNOWN; state++)
                expose(out, LABELS("container_state", states[state]), runs[state]);

        /* Untyped, because a counter's name must end in _total, and the kubelet's name does not. */
        expose_typed_family(out, "kubelet_evictions", "untyped", "Pods evicted since the agent started.");
        for (size_t signal = 0; signal < ELEMENTSOF(metrics->evictions); signal++)
                expose(out, LABELS("eviction_signal", signal_names[signal]),
                       (double) metrics->evictions[signal]);

        expose_typed_family(out, "kubelet_pod_start_duration_seconds", "histogram",
                            "From a pod's admission until it runs.");
        expose_histogram(out, NULL, pod_start_bounds, &metrics->starts);
        expose_typed_family(out, "keelet_pod_start_duration_seconds", "histogram",
                            "From a pod's admission until it runs, by RuntimeClass.");
        FOREACH_ITEM(class, metrics->starts_by_class)
                expose_histogram(out, LABELS("runtime_class", class->runtime_class), pod_start_bounds,
                                 &class->durations);
}

static void expose_pod_memory(Exposition *out, const ServerContext *server) {
        _cleanup_free_ MemoryStats *all = NULL;
        size_t count;

        if (evictor_read_stats(server->evictor, &all, &count) < 0)
                return;

        expose_family(out, "keelet_memory_usage_bytes",
                      "Memory that cannot be reclaimed. Without a pod, the system's services.");
        for (const MemoryStats *one = all; one < all + count; one++)
                expose(out,
                       LABELS("namespace", one->name.namespace, "pod", one->name.name, "uid", one->name.uid),
                       (double) one->candidate.usage);

        expose_family(out, "keelet_memory_stall_seconds_total",
                      "Time in which some task waited for memory. Without a pod, the system's services.");
        for (const MemoryStats *one = all; one < all + count; one++)
                expose(out,
                       LABELS("namespace", one->name.namespace, "pod", one->name.name, "uid", one->name.uid),
                       to_seconds(one->activity.stall));

        expose_family(out, "keelet_memory_stall_by_cause_seconds_total",
                      "Time that tasks waited for memory, added up, by the limit that was reached.");
        for (const MemoryStats *one = all; one < all + count; one++)
                for (ReclaimCause cause = 0; cause < CAUSE_COUNT && one->activity.has_causes; cause++)
                        expose(out,
                               LABELS("cause", cause_names[cause], "namespace", one->name.namespace, "pod",
                                      one->name.name, "uid", one->name.uid),
                               to_seconds(one->activity.stall_by_cause[cause]));
}

static void expose_memory(Exposition *out, const ServerContext *server) {
        EvictorStatus status = evictor_status(server->evictor);

        expose_family(out, "keelet_sensor_info", "Always 1.");
        expose(out, LABELS("sensor", status.sensor ? sensor_kind_names[sensor_kind(status.sensor)] : "none"),
               1);
        if (!status.sensor)
                return;

        expose_family(out, "keelet_memory_headroom_bytes", "Memory that is free or can be reclaimed.");
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                expose(out, LABELS("scope", scope_names[scope]), (double) status.available_bytes[scope]);
        expose_single(out, "keelet_memory_threshold_bytes", "The headroom below which pods are evicted.",
                      (double) status.rules.thresholds.hard);
        expose_single(out, "keelet_memory_pressure", "Whether memory is or was lately short.",
                      node_has_pressure(server->view->node, PRESSURE_MEMORY));
        expose_typed_family(out, "keelet_eviction_reaction_seconds", "histogram",
                            "From the sensor's wake-up to the kill, or to the start of the grace period.");
        expose_histogram(out, NULL, reaction_bounds, &status.reactions);
        expose_pod_memory(out, server);
}

/* A class whose overhead was changed has several entries. The last is of its newest pods. */
static bool is_superseded(const json_t *entries, size_t index) {
        for (size_t later = index + 1; later < json_array_size(entries); later++)
                if (streq(json_get_string(json_array_get(entries, later), "runtimeClassName"),
                          json_get_string(json_array_get(entries, index), "runtimeClassName")))
                        return true;
        return false;
}

/* Measuring reads several cgroups of each pod, and overheads change slowly while the same containers run. */
static const json_t *recent_overheads(const ServerContext *server) {
        OverheadCache *cache = server->overheads;
        usec_t now = clock_monotonic();
        uint32_t hash = pods_hash_containers(server->view->pods);

        if (!cache->report || hash != cache->containers_hash || now >= cache->expires) {
                json_decref(cache->report);
                *cache = (OverheadCache){ report_overhead(server), hash, now + OVERHEAD_CACHE_USEC };
        }
        return json_object_get(cache->report, "items");
}

static void expose_overhead(Exposition *out, const ServerContext *server) {
        static const struct {
                const char *name, *help, *part, *key;
                double unit;
        } families[] = {
                { "keelet_overhead_declared_memory_bytes", "What a RuntimeClass declares.", "declared",
                  "memoryBytes", 1 },
                { "keelet_overhead_measured_memory_bytes",
                  "The most that one of its pods takes beyond its containers.", "most", "memoryBytes", 1 },
                { "keelet_overhead_declared_cpu_cores", "What a RuntimeClass declares.", "declared",
                  "cpuMillis", 1000 },
                { "keelet_overhead_measured_cpu_cores",
                  "The most that one of its pods has taken beyond its containers, on average.", "most",
                  "cpuMillis", 1000 },
        };
        const json_t *entries = recent_overheads(server), *entry;
        size_t index;

        for (size_t i = 0; i < ELEMENTSOF(families); i++) {
                expose_family(out, families[i].name, families[i].help);
                json_array_foreach(entries, index, entry) {
                        const json_t *amounts = json_object_get(entry, families[i].part);

                        if (amounts && !is_superseded(entries, index))
                                expose(out,
                                       LABELS("runtime_class", json_get_string(entry, "runtimeClassName")),
                                       (double) json_get_integer(amounts, families[i].key) /
                                               families[i].unit);
                }
        }
}

static void expose_agent(Exposition *exposition, const ServerContext *server) {
        expose_process(exposition);
        expose_health(exposition, server);
        expose_pods(exposition, server);
        expose_memory(exposition, server);
        expose_overhead(exposition, server);
        expose_advice(exposition, server->advisor);
        expose_operations(exposition, server);
        expose_volume_stats(exposition, server->volume_stats);
}

bool is_metrics_route(const char *route) {
        return TEXT_IN(route, "metrics", "metrics/cadvisor", "metrics/probes", "metrics/resource",
                       "metrics/slis", "stats/summary");
}

/* Answers in Prometheus' format: from the snapshot, or with the agent's own metrics if that is NULL. */
static int reply_exposition(HttpRequest *request, const char *route, const Snapshot *snapshot,
                            const ServerContext *server) {
        Exposition exposition = {};

        if (snapshot)
                (endswith(route, "/cadvisor") ? expose_cadvisor : expose_resources)(&exposition, snapshot);
        else {
                expose_single(&exposition, "process_start_time_seconds",
                              "When the agent started, since the epoch.", to_seconds(server->started));
                if (endswith(route, "/probes"))
                        expose_probes(&exposition, server);
                else if (endswith(route, "/slis"))
                        expose_health_checks(&exposition, server);
                else
                        expose_agent(&exposition, server);
        }
        return http_reply_compressed(request, EXPOSITION_CONTENT_TYPE, exposition_finish(&exposition));
}

static int reply_agent(HttpRequest *request, const char *method, const char *path, void *userdata) {
        return reply_exposition(request, path, NULL, userdata);
}

static void on_volumes_read(void *userdata, const void *server) {
        http_continue(userdata, reply_agent, (void *) server);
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

static unsigned details_of_route(const char *route) {
        const unsigned common = DETAIL_LIMITS | DETAIL_NETWORK | DETAIL_DISKS | DETAIL_PSI;

        if (streq(route, "stats/summary"))
                return common | DETAIL_RATES;
        return streq(route, "metrics/cadvisor") ? common | DETAIL_IO : 0;
}

int reply_metrics_route(HttpRequest *request, const ServerContext *server, const char *route) {
        bool is_agent = streq(route, "metrics");
        void *pending;

        if (TEXT_IN(route, "metrics/probes", "metrics/slis"))
                return reply_exposition(request, route, NULL, server);

        if (is_agent)
                pending = volume_stats_request(server->volume_stats, on_volumes_read, request, server);
        else
                pending = sampler_request(server->sampler, details_of_route(route), on_sampled, request);
        if (!pending)
                return -ENOMEM;
        http_defer(request, is_agent ? volume_stats_request_cancel : sample_request_cancel, pending);
        return 0;
}
