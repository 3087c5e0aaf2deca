/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/describe.h"

#include "cgroup/cgroupfs.h"
#include "cgroup/explain.h"
#include "pod/events.h"
#include "pod/prober.h"
#include "pod/status.h"
#include "resource/topology-manager.h"
#include "topology/report.h"

const char *pod_phase_name(const PodState *pod) {
        return pod->status_unknown && pod->stop_reason == POD_STOP_NONE ? "Unknown"
                                                                        : phase_names[pod_phase(pod)];
}

const char *pod_wait_reason(const PodView *view) {
        return pod_source_status(pod_from_view(view)).wait_reason;
}

json_t *pod_to_json(const PodView *view) {
        const Pod *pod = pod_from_view(view);
        _cleanup_json_ json_t *json = pod_spec_to_json(pod->record.spec);
        json_t *metadata = json_object_get(json, "metadata");
        const ApiPodStatus *api = pod_source_status(pod).api;
        int r;

        r = json_object_set_new(json, "status",
                                pod_status_to_json(pod, pod_phase_name(&pod->state), pod_phase(&pod->state),
                                                   pod->state.stop_reason));
        if (!json_get_string(metadata, "creationTimestamp"))
                r |= json_object_set_new(metadata, "creationTimestamp",
                                         json_timestamp(pod->record.start_time));
        if (pod->stop.deleted_at > 0)
                r |= json_object_set_new(metadata, "deletionTimestamp",
                                         json_timestamp(pod->stop.deleted_at +
                                                        pod->record.spec->grace_seconds * USEC_PER_SEC));
        if (api && api->metadata)
                r |= json_object_update_new(metadata, json_loads(api->metadata, JSON_ALLOW_NUL, NULL));
        return r < 0 ? NULL : TAKE_PTR(json);
}

/* The kernel's value of each cgroup file that pod_explain() lists. */
static json_t *kernel_values(const Pod *pod, json_t *explained) {
        json_t *values = json_object();
        LimitText text;

        FOREACH_JSON_MEMBER(file, value, explained)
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

/* NULL while the CPU, memory and topology managers are off. */
static json_t *cpusets(const Pod *pod) {
        const Assignments *all =
                topology_manager_assignments(resource_manager_topology(pod->context->resources));
        const PodAssignment *own = all ? pod_assignment_find(all, pod_metadata(pod)->uid) : NULL;
        json_t *items = all ? json_array() : NULL;

        if (own)
                FOREACH_ITEM(container, own->containers)
                        (void) json_array_append_new(items, container_assignment_to_json(all, container));
        return items;
}

json_t *pod_details_to_json(const PodView *view) {
        const Pod *pod = pod_from_view(view);
        json_t *explanation = pod_explain(pod->record.spec, pod->node->config, pod->node->machine);

        return json_build((JsonMembers){
                { "pod", pod_to_json(view) },
                { "explanation", explanation },
                { "file", json_text(pod->record.spec->origin.file) },
                { "specHash", json_string(pod->record.spec->origin.spec_hash) },
                { "networkNamespace",
                  json_text(pod->state.sandbox.state == RUN_RUNNING ? pod->state.network_namespace : NULL) },
                { "hasPendingEdit", view->replacement || pod->next_spec ? json_true() : NULL },
                { "cgroupPath", pod->watched ? json_string(pod->record.cgroup.text) : NULL },
                { "kernel",
                  pod->watched ? kernel_values(pod, json_object_get(explanation, "cgroup")) : NULL },
                { "memoryUsageBytes", pod->watched ? json_integer(evictor_pod_usage(pod->watched)) : NULL },
                { "eviction", pod->stop.eviction ? eviction_details(pod->stop.eviction) : NULL },
                { "cpusets", cpusets(pod) },
                { "probeFailures", probe_failures(pod) },
                { "events", event_log_to_json(pod->node->events, pod->node->name, pod_metadata(pod)->uid) },
        });
}

const ProbeStats *pod_probe_stats(const PodView *view, const ContainerState *container, ProbeKind kind) {
        return pod_from_view(view)
                ->containers.items[container - view->state->containers.items]
                ->probe_stats[kind];
}

/* The command is not logged, since it may hold a secret. */
void pod_log_session(const PodView *view, const char *container, bool is_exec) {
        pod_log(pod_from_view(view), NULL, LOG_INFO, "A client %s container %s.",
                is_exec ? "runs a command in" : "attaches to", container);
}
