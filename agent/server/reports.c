/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/reports.h"

#include "base/text.h"
#include "cgroup/cgroupfs.h"
#include "cgroup/explain.h"
#include "pod/prober.h"
#include "pod/status.h"
#include "server/listeners.h"
#include "server/memory-routes.h"
#include "standalone/cordon.h"

json_t *report_amounts(int64_t cpu_millis, int64_t memory_bytes) {
        return json_build((JsonMembers){
                { "cpuMillis", json_integer(cpu_millis) },
                { "memoryBytes", json_integer(memory_bytes) },
        });
}

static json_t *node_status(const PodContext *context) {
        Allocatable allocatable = node_allocatable(context->config, context->machine);

        return json_build((JsonMembers){
                { "name", json_string(context->node_name) },
                { "address", json_string(pod_context_host_ips(context).primary) },
                { "capacity", report_amounts(context->machine->cpu_millis, context->machine->memory_bytes) },
                { "allocatable", report_amounts(allocatable.cpu_millis, allocatable.memory_bytes) },
                { "cordon", context->cluster ? NULL : json_string(cordon_names[context->cordon]) },
                { "manifestPath", json_text(context->config->static_pod_path) },
                { "policyDirectory", json_text(context->config->policy_dir) },
        });
}

static json_t *runtime_status(const Runtime *runtime) {
        return json_build((JsonMembers){
                { "ready", json_boolean(runtime->ready) },
                { "name", json_text(runtime->name) },
                { "version", json_text(runtime->version) },
                { "socket", json_text(runtime->socket_path) },
                { "problem", json_text(runtime->problem) },
                { "networkProblem", json_text(runtime->network_problem) },
        });
}

static json_t *cgroup_status(const CgroupTree *tree) {
        bool known = tree->driver != CGROUP_DRIVER_UNKNOWN;

        return json_build((JsonMembers){
                { "ready", json_boolean(tree->ready) },
                { "driver", known ? json_string(cgroup_driver_names[tree->driver]) : NULL },
                { "path", known ? json_string(cgroup_tree_path(tree->driver).text) : NULL },
                { "problem", json_text(tree->problem) },
                { "repairs", cgroup_monitor_repairs(tree->context.monitor) },
                { "pendingLimits", cgroup_monitor_pending(tree->context.monitor) },
        });
}

static json_t *memory_with_pressure(const PodManager *manager) {
        json_t *memory = memory_status(manager->context.evictor, manager->eviction_problem);

        (void) json_object_set_new(
                memory, "pressure",
                json_boolean(pod_context_has_pressure(&manager->context, PRESSURE_MEMORY)));
        return memory;
}

static json_t *pod_counts(const PodManager *manager) {
        json_t *counts = json_object();
        const Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods) {
                const char *phase = pod_phase_name(pod);

                if (pod_is_visible(pod))
                        (void) json_object_set_new(counts, phase,
                                                   json_integer(json_get_integer(counts, phase) + 1));
        }
        return counts;
}

json_t *report_status(const NodeView *view) {
        const PodContext *context = &view->manager->context;
        json_t *problems = json_array(), *skipped = json_array();
        _cleanup_(problems_done) Problems of_pods = {};

        runtime_check(context->runtime); /* for whoever asks next */

        file_reports_append_json(view->config, &problems, &skipped);
        file_reports_append_json(&view->sources->policy_files.absences, &problems, &skipped);
        file_reports_append_json(&view->sources->policy_files.reports, &problems, &skipped);
        file_reports_append_json(&view->sources->manifests.absences, &problems, &skipped);
        file_reports_append_json(&view->sources->manifests.reports, &problems, &skipped);
        if (view->sources->n_unread > 0)
                problem_warning(
                        &of_pods, "",
                        "%zu changed files are still being read, and none takes effect before all are",
                        view->sources->n_unread);
        pod_manager_find_problems(view->manager, &of_pods);
        problems_append_json(&of_pods, NULL, &problems);

        return json_build((JsonMembers){
                { "version", json_string(PACKAGE_VERSION) },
                { "node", node_status(context) },
                { "cluster", view->cluster ? cluster_status(view->cluster) : NULL },
                { "server", listeners_status(view->listeners) },
                { "runtime", runtime_status(context->runtime) },
                { "cgroups", cgroup_status(context->tree) },
                { "memory", memory_with_pressure(view->manager) },
                { "housekeeping", housekeeper_status(view->housekeeper) },
                { "pods", pod_counts(view->manager) },
                { "problems", problems },
                { "skipped", skipped },
                { "absentFiles", sources_absent_files(view->sources) },
        });
}

/* What the kernel has in each file that the explanation speaks of. */
static json_t *kernel_values(const Pod *pod, json_t *explained) {
        json_t *values = json_object();
        const json_t *value;
        const char *file;
        LimitText text;

        json_object_foreach(explained, file, value)
                if (cgroupfs_read(&pod->record.cgroup, file, &text) >= 0)
                        (void) json_object_set_new(values, file, json_text(text.text));
        return values;
}

static json_t *eviction_details(const Eviction *eviction) {
        return json_build((JsonMembers){
                { "time", json_timestamp(eviction->time) },
                { "signal", json_string(signal_names[eviction->signal]) },
                { "shortage", json_string(shortage_kind_names[eviction->kind]) },
                { "scope", json_string(scope_names[eviction->scope]) },
                { "wokenBy", json_string(wake_cause_names[eviction->woken_by]) },
        });
}

static json_t *probe_failures(const Pod *pod) {
        json_t *failures = json_array();

        FOREACH_CONTAINER(container, pod)
                for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
                        const char *message = container_probe_message(container, kind);

                        if (message)
                                json_append(&failures, json_pack("{s:s, s:o}", "container",
                                                                 container->state->spec->name, "message",
                                                                 json_text(message)));
                }
        return failures;
}

json_t *report_pod_details(const Pod *pod) {
        json_t *explanation = pod_explain(pod->record.spec, pod->context->config, pod->context->machine);

        return json_build((JsonMembers){
                { "pod", pod_to_json(pod) },
                { "explanation", explanation },
                { "file", json_text(pod->record.spec->origin.file) },
                { "specHash", json_string(pod->record.spec->origin.spec_hash) },
                { "cgroupPath", pod->watched ? json_string(pod->record.cgroup.text) : NULL },
                { "kernel",
                  pod->watched ? kernel_values(pod, json_object_get(explanation, "cgroup")) : NULL },
                { "memoryUsageBytes", pod->watched ? json_integer(evictor_pod_usage(pod->watched)) : NULL },
                { "eviction", pod->eviction ? eviction_details(pod->eviction) : NULL },
                { "probeFailures", probe_failures(pod) },
                { "events",
                  event_log_to_json(pod->context->events, pod->context->node_name, pod_metadata(pod)->uid) },
        });
}
