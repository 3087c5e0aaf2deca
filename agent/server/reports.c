/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/reports.h"

#include "cgroup/sizing.h"
#include "metrics/overhead.h"
#include "pod/describe.h"
#include "server/memory-routes.h"

static json_t *report_amounts(int64_t cpu_millis, int64_t memory_bytes) {
        return json_build((JsonMembers){
                { "cpuMillis", json_integer(cpu_millis) },
                { "memoryBytes", json_integer(memory_bytes) },
        });
}

static json_t *node_status(const ServerContext *server) {
        const Node *node = server->view->node;
        Allocatable allocatable = node_allocatable(node->config, node->machine);

        return json_build((JsonMembers){
                { "name", json_string(node->name) },
                { "address", json_string(node_ips(node).primary) },
                { "capacity", report_amounts(node->machine->cpu_millis, node->machine->memory_bytes) },
                { "allocatable", report_amounts(allocatable.cpu_millis, allocatable.memory_bytes) },
                { "cordon",
                  node->cluster ? NULL : json_string(cordon_names[standalone_cordon(server->standalone)]) },
                { "manifestPath", json_text(node->config->static_pod_path) },
                { "manifestURL", json_text(standalone_url(server->standalone)) },
                { "policyDirectory", json_text(node->config->policy_dir) },
        });
}

static json_t *runtime_status(const Runtime *runtime) {
        return json_build((JsonMembers){
                { "ready", json_boolean(runtime->ready) },
                { "name", json_text(runtime->name) },
                { "version", json_text(runtime->version) },
                { "socket", json_text(runtime->socket_path) },
                { "problem", json_text(runtime->problem ?: runtime->list_problem) },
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

static json_t *memory_with_pressure(const ServerContext *server) {
        json_t *memory = memory_status(server->evictor, pod_manager_eviction_problem(server->manager));

        (void) json_object_set_new(memory, "pressure",
                                   json_boolean(node_has_pressure(server->view->node, PRESSURE_MEMORY)));
        return memory;
}

static json_t *pod_counts(const NodeView *view) {
        json_t *counts = json_object();

        FOREACH_POD_VIEW(pod, view->pods) {
                const char *phase = pod_phase_name(pod->state);

                if (pod_is_visible(pod->state))
                        (void) json_object_set_new(counts, phase,
                                                   json_integer(json_get_integer(counts, phase) + 1));
        }
        return counts;
}

json_t *report_status(const ServerContext *server) {
        const Sources *sources = standalone_sources(server->standalone);
        json_t *problems = json_array(), *skipped = json_array();
        _cleanup_(problems_done) Problems of_pods = {};

        runtime_check(server->view->runtime); /* so that the next status is fresh */

        file_reports_append_json(server->config, &problems, &skipped);
        file_reports_append_json(&sources->policy_files.absences, &problems, &skipped);
        file_reports_append_json(&sources->policy_files.reports, &problems, &skipped);
        file_reports_append_json(&sources->manifests.absences, &problems, &skipped);
        file_reports_append_json(&sources->manifests.reports, &problems, &skipped);
        file_reports_append_json(&sources->urls.absences, &problems, &skipped);
        file_reports_append_json(&sources->urls.reports, &problems, &skipped);
        if (sources->n_unread > 0)
                problem_warning(
                        &of_pods, "",
                        "%zu changed files are still being read, and none takes effect before all are",
                        sources->n_unread);
        standalone_find_problems(server->standalone, &of_pods);
        assigned_pods_find_problems(server->assigned, &of_pods);
        problems_append_json(&of_pods, NULL, &problems);

        return json_build((JsonMembers){
                { "version", json_string(PACKAGE_VERSION) },
                { "node", node_status(server) },
                { "cluster", server->cluster ? cluster_status(server->cluster) : NULL },
                { "server", listeners_status(server->listeners) },
                { "runtime", runtime_status(server->view->runtime) },
                { "cgroups", cgroup_status(server->view->tree) },
                { "memory", memory_with_pressure(server) },
                { "housekeeping", housekeeper_status(server->housekeeper) },
                { "pods", pod_counts(server->view) },
                { "problems", problems },
                { "skipped", skipped },
                { "absentFiles", sources_absent_files(sources) },
                { "unreadFiles", json_integer((json_int_t) sources_count_pending(sources)) },
        });
}

/* A RuntimeClass may declare no overhead if its sandboxes use at most this much. */
#define UNDECLARED_MEMORY_BYTES (8 * MIB)
#define UNDECLARED_CPU_MILLIS 50

/* The pods of one class that were admitted with the same overhead. */
typedef struct ClassOverhead {
        const PodSpec *spec; /* of the pod with the most memory overhead */
        Overhead declared, most;
        int64_t total_memory_bytes, n_measured, n_unmeasured;
} ClassOverhead;
typedef ARRAY(ClassOverhead) ClassOverheads;

static ClassOverhead *find_entry(ClassOverheads *entries, const PodSpec *spec) {
        const Overhead declared = {
                .memory_bytes = quantity_to_units(resource_get(&spec->overhead, RESOURCE_MEMORY)),
                .cpu_millis = quantity_to_millis(resource_get(&spec->overhead, RESOURCE_CPU)),
        };
        ClassOverhead *added;

        FOREACH_ITEM(entry, *entries)
                if (streq(entry->spec->runtime_class_name, spec->runtime_class_name) &&
                    entry->declared.memory_bytes == declared.memory_bytes &&
                    entry->declared.cpu_millis == declared.cpu_millis)
                        return entry;

        added = ARRAY_APPEND(*entries);
        if (added)
                *added = (ClassOverhead){ .spec = spec, .declared = declared };
        return added;
}

static int add_pod(ClassOverheads *entries, const PodView *pod) {
        Overhead measured = {};
        int r = pod_measure_overhead(pod, &measured);
        ClassOverhead *entry;

        if (r == -ENODATA)
                return 0;
        entry = find_entry(entries, pod->record->spec);
        if (!entry)
                return -ENOMEM;

        if (measured.memory_bytes > entry->most.memory_bytes)
                entry->spec = pod->record->spec;
        entry->most.memory_bytes = MAX(entry->most.memory_bytes, measured.memory_bytes);
        entry->most.cpu_millis = MAX(entry->most.cpu_millis, measured.cpu_millis);
        entry->total_memory_bytes += measured.memory_bytes;
        entry->n_measured += r >= 0;
        entry->n_unmeasured += r < 0;
        return 0;
}

static json_t *warnings(const ClassOverhead *entry) {
        const char *class = entry->spec->runtime_class_name;
        json_t *list = json_array();

        if (class && entry->most.memory_bytes > (entry->declared.memory_bytes ?: UNDECLARED_MEMORY_BYTES))
                json_append(
                        &list,
                        json_sprintf(
                                "RuntimeClass %s declares %s of memory, but pod %s/%s takes %s beyond its containers; raise overhead.podFixed.memory",
                                class, bytes_format(entry->declared.memory_bytes).text,
                                entry->spec->metadata.namespace, entry->spec->metadata.name,
                                bytes_format(entry->most.memory_bytes).text));
        if (class && entry->most.cpu_millis > (entry->declared.cpu_millis ?: UNDECLARED_CPU_MILLIS))
                json_append(
                        &list,
                        json_sprintf(
                                "RuntimeClass %s declares %jdm of CPU, but a pod has taken %jdm beyond its containers; raise overhead.podFixed.cpu",
                                class, (intmax_t) entry->declared.cpu_millis,
                                (intmax_t) entry->most.cpu_millis));
        return list;
}

static json_t *entry_json(const ClassOverhead *entry) {
        bool is_measured = entry->n_measured > 0;

        return json_build((JsonMembers){
                { "runtimeClassName", json_text(entry->spec->runtime_class_name) },
                { "pods", json_integer(entry->n_measured + entry->n_unmeasured) },
                { "unmeasuredPods", json_integer(entry->n_unmeasured) },
                { "declared", report_amounts(entry->declared.cpu_millis, entry->declared.memory_bytes) },
                { "most",
                  is_measured ? report_amounts(entry->most.cpu_millis, entry->most.memory_bytes) : NULL },
                { "meanMemoryBytes",
                  is_measured ? json_integer(entry->total_memory_bytes / entry->n_measured) : NULL },
                { "warnings", warnings(entry) },
        });
}

json_t *report_overhead(const ServerContext *server) {
        json_t *items = json_array();
        ClassOverheads entries = {};

        FOREACH_POD_VIEW(pod, server->view->pods)
                if (add_pod(&entries, pod) < 0)
                        json_decref(TAKE_PTR(items));
        FOREACH_ITEM(entry, entries)
                json_append(&items, entry_json(entry));
        free(entries.items);
        return json_pack("{s:o}", "items", items);
}
