/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/status.h"
#include "api/pod/restart-rules.h"
#include "volume/container-mounts.h"

#define SLOW_WORK_USEC (10 * USEC_PER_SEC)
#define MESSAGE_PREEMPTED_BY_PRIORITY "Preempted by a pod of higher priority"
/* The kubelet's words. */
#define MESSAGE_PRUNED \
        "Unable to get init container status from container runtime and pod has been initialized, treat it as exited normally"

static bool is_init(const ContainerState *container) {
        return container->spec->kind == CONTAINER_INIT || container->spec->kind == CONTAINER_SIDECAR;
}

static json_t *container_id(const Pod *pod, const Run *run) {
        return run->id ? json_sprintf("%s://%s", strempty(pod->context->runtime->name), run->id) : NULL;
}

static json_t *in_state(const char *name, json_t *details) {
        return json_pack("{s:o}", name, details);
}

static json_t *terminated_state(const Pod *pod, const Run *run) {
        if (run->state != RUN_EXITED || !run->has_status)
                return json_object();

        json_t *details = json_build((JsonMembers){
                { "exitCode", json_integer(run->exit_code) },
                { "reason", json_text(run->reason) },
                { "message", json_text(run->message) },
                { "startedAt",
                  json_string(timestamp_format(run->started).text) }, /* 1970 if it never started */
                { "finishedAt", json_timestamp(run->finished) },
                { "containerID", container_id(pod, run) },
        });
        return in_state("terminated", details);
}

static json_t *waiting_state(const Pod *pod, const ContainerState *container) {
        const Metadata *metadata = pod_metadata(pod);
        const char *reason = container->waiting_reason;
        bool backs_off =
                container->current.state == RUN_EXITED && container->restart.until > clock_monotonic();
        json_t *message = NULL;

        /* A start that failed is a crash like any other, and lastState has its cause. */
        if (reason && !(backs_off && streq(reason, "RunContainerError")))
                message = json_text(container->waiting_message);
        else if (backs_off) {
                reason = "CrashLoopBackOff";
                message = json_sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)",
                                       duration_format(container->restart.delay).text, container->spec->name,
                                       metadata->name, metadata->namespace, metadata->uid);
        } else if (container->current.state == RUN_EXITED &&
                   container->current.stop_reason == STOP_POST_START)
                reason = "PostStartHookError";
        else if (container->current.stop_reason == STOP_RESTART_ALL)
                reason = "RestartingAllContainers";
        else
                reason = pod->record.spec->init_containers.count > 0 ? "PodInitializing"
                                                                     : "ContainerCreating";
        return in_state("waiting", json_pack("{s:s, s:o*}", "reason", reason, "message", message));
}

/* For a container of which the runtime has no run. */
static json_t *assumed_terminated_state(int exit_code, const char *reason, const char *message) {
        return in_state("terminated", json_pack("{s:i, s:s, s:s}", "exitCode", exit_code, "reason", reason,
                                                "message", message));
}

static void show_actual(json_t *resources, Bound bound, const char *name, Quantity amount) {
        if (amount.nanos > 0)
                (void) json_object_set_new(json_ensure_object(resources, bound_to_field(bound)), name,
                                           json_string(quantity_format(amount).text));
        else
                (void) json_object_del(json_object_get(resources, bound_to_field(bound)), name);
}

/* The resources of the container's spec, except for those that a resize has not applied yet. */
static json_t *actual_resources(const PodState *pod, const ContainerState *container) {
        const ContainerResources *has = &container->current.resources, *wants = &container->resources;
        const ResourceList *bounds = container->spec->resources.bounds;
        json_t *resources = json_build((JsonMembers){
                { "requests", resource_list_to_json(&bounds[BOUND_REQUEST]) },
                { "limits", resource_list_to_json(&bounds[BOUND_LIMIT]) },
        });

        if (pod->resize == RESIZE_NONE || container->current.state != RUN_RUNNING || !has->known)
                return resources;

        if (has->cpu_shares != wants->cpu_shares)
                show_actual(resources, BOUND_REQUEST, RESOURCE_CPU,
                            quantity_from_millis(DIV_ROUND_UP(has->cpu_shares * 1000, 1024)));
        if (has->cpu_quota_usec != wants->cpu_quota_usec)
                show_actual(resources, BOUND_LIMIT, RESOURCE_CPU,
                            quantity_from_millis(has->cpu_quota_usec == UNLIMITED
                                                         ? 0
                                                         : has->cpu_quota_usec * 1000 / CPU_PERIOD_USEC));
        if (has->memory_request_bytes != wants->memory_request_bytes)
                show_actual(resources, BOUND_REQUEST, RESOURCE_MEMORY,
                            quantity_from_bytes(has->memory_request_bytes));
        if (has->memory_bytes != wants->memory_bytes)
                show_actual(resources, BOUND_LIMIT, RESOURCE_MEMORY,
                            quantity_from_bytes(has->memory_bytes == UNLIMITED ? 0 : has->memory_bytes));
        return resources;
}

static json_t *container_status(const Pod *pod, const ContainerState *container) {
        const PodState *state = &pod->state;
        const Run *current = &container->current, *last = &container->previous;
        bool will_restart =
                !state->deleted && !pod_is_terminal(state) && container_wants_start(state, container);
        bool is_ephemeral = container->spec->kind == CONTAINER_EPHEMERAL;
        bool shows_resources = current->state != RUN_NONE;
        json_t *now;

        if ((current->state == RUN_RUNNING && !run_is_starting(current)) ||
            (current->state == RUN_EXITED && !current->has_status))
                now = in_state("running",
                               json_pack("{s:o*}", "startedAt", json_timestamp(current->started)));
        else if (current->state == RUN_EXITED && !will_restart)
                now = terminated_state(pod, current);
        else if (container_was_pruned(state, container))
                now = assumed_terminated_state(0, "Completed", MESSAGE_PRUNED);
        else if (state->spec->assigned && pod_is_terminal(state) && pod_has_stopped(state) &&
                 !pod_pending_init_container(state))

                /* Controllers would take a waiting container for one that may yet run. */
                now = assumed_terminated_state(STATUS_UNKNOWN_EXIT_CODE, REASON_STATUS_UNKNOWN,
                                               MESSAGE_STATUS_UNKNOWN);
        else {
                now = waiting_state(pod, container);
                if (current->state == RUN_EXITED)
                        last = current;
        }

        return json_build((JsonMembers){
                { "name", json_string(container->spec->name) },
                { "state", now },
                { "lastState", terminated_state(pod, last) },
                { "ready", json_boolean(container_is_ready(state, container)) },
                { "started", is_ephemeral ? NULL : json_boolean(container_has_started(container)) },
                { "restartCount", json_integer(container_restart_count(container)) },
                { "image", json_text(current->image ?: container->spec->image) },
                { "imageID", json_text(strempty(current->image_id)) },
                { "containerID", container_id(pod, current) },
                { "resources", shows_resources ? actual_resources(state, container) : NULL },
                { "allocatedResources",
                  shows_resources ? resource_list_to_json(&container->spec->resources.bounds[BOUND_REQUEST])
                                  : NULL },
                { "allocatedResourcesStatus",
                  container_asks_for_devices(container->spec) && !is_ephemeral
                          ? resource_manager_health_status(pod->context->resources, pod->record.spec,
                                                           container->spec)
                          : NULL },
                { "stopSignal", container->spec->stop_signal != 0
                                        ? json_string(stop_signal_names[container->spec->stop_signal])
                                        : NULL },
                { "volumeMounts", mounts_status(pod->record.spec, pod->context->runtime, container->spec) },
        });
}

/* The statuses of one kind of container, or NULL if there are none to show. Sidecars count as init
 * containers, which keep the spec's order. The others are sorted by name. */
static json_t *container_statuses(const Pod *pod, ContainerKind kind) {
        _cleanup_json_ json_t *array = json_array();

        FOREACH_ITEM(container, pod->state.containers) {
                size_t position = json_array_size(array);

                if ((is_init(container) ? CONTAINER_INIT : container->spec->kind) != kind)
                        continue;
                while (kind != CONTAINER_INIT && position > 0 &&
                       strcmp(strempty(json_get_string(json_array_get(array, position - 1), "name")),
                              container->spec->name) > 0)
                        position--;
                if (json_array_insert_new(array, position, container_status(pod, container)) < 0)
                        return NULL;
        }
        bool never_admitted = !pod->state.has_node_state && (pod->record.spec->refusal || pod->stop.refusal);

        return json_array_size(array) > 0 && !pod->state.status_unknown && !never_admitted ? TAKE_PTR(array)
                                                                                           : NULL;
}

static bool affects_readiness(const ContainerState *container) {
        return container->spec->kind == CONTAINER_REGULAR || container->spec->kind == CONTAINER_SIDECAR;
}

/* NULL if the gate's condition does not exist. */
static const char *gate_status(const Pod *pod, const char *gate) {
        const ApiPodStatus *api = pod_source_status(pod).api;

        return api ? json_get_string(api->readiness_gates, gate) : NULL;
}

bool pod_condition_holds(const Pod *pod, Condition condition) {
        const PodState *state = &pod->state;

        if (condition == CONDITION_SANDBOX_READY)
                return state->sandbox.state == RUN_RUNNING;
        if (condition == CONDITION_INITIALIZED)
                return !pod_pending_init_container(state);
        if (condition == CONDITION_RESIZING)
                return state->resize != RESIZE_NONE;
        if (condition == CONDITION_RESTARTING_ALL)
                return pod_must_restart_all(state) || pod_is_stopping_all(state);

        FOREACH_ITEM(container, state->containers)
                if (affects_readiness(container) && !container_is_ready(state, container))
                        return false;
        FOREACH_ITEM(gate, state->spec->readiness_gates)
                if (condition == CONDITION_READY && !streq(gate_status(pod, *gate), "True"))
                        return false;
        return true;
}

/* What keeps the pod as a whole from making progress, or NULL. */
static const char *blocking_problem(const Pod *pod) {
        const PodContext *context = pod->context;

        if (pod->state.start_block == START_BLOCKED_BY_SOURCE)
                return pod_source_status(pod).block_message;
        if (pod->state.start_block == START_BLOCKED_BY_PREEMPTION)
                return "waiting for the pods that it preempted to stop";
        if (!context->runtime->ready)
                return context->runtime->problem;
        if (!context->tree->ready)
                return context->tree->problem;
        if (work_age(pod->calls.work) > SLOW_WORK_USEC && !pod->problem)
                return "waiting for its volumes, which are large or on a file system that does not answer";
        if (pod->permit.state == PERMIT_WAITING && !pod->problem && !pod->record.spec->assigned)
                return "waiting for its turn, while other pods start or stop";
        return pod->problem ?: pod->volumes.csi_problem ?: pod->volumes.content_problem ?: pod->allocation.problem;
}

static json_t *condition(const char *type, bool holds, usec_t since, const char *reason,
                         const char *message) {
        return json_build((JsonMembers){
                { "type", json_string(type) },
                { "status", json_string(holds ? "True" : "False") },
                { "lastTransitionTime", json_timestamp(since) },
                { "reason", json_string(reason) },
                { "message", json_text(message) },
        });
}

/* "containers with unready status: [a b]" */
static void print_containers(FILE *stream, const PodState *pod, Condition unmet) {
        const ContainerState *waited_for = pod_pending_init_container(pod);
        const char *separator = "";

        fprintf(stream, "containers with %s status: [",
                unmet == CONDITION_INITIALIZED ? "incomplete" : "unready");
        FOREACH_ITEM(container, pod->containers)
                if (unmet == CONDITION_INITIALIZED
                            ? container >= waited_for && is_init(container)
                            : affects_readiness(container) && !container_is_ready(pod, container)) {
                        fprintf(stream, "%s%s", separator, container->spec->name);
                        separator = " ";
                }
        fputc(']', stream);
}

static void print_gates(FILE *stream, const Pod *pod) {
        const char *separator = "";

        FOREACH_ITEM(gate, pod->record.spec->readiness_gates) {
                const char *status = gate_status(pod, *gate);

                if (streq(status, "True"))
                        continue;
                if (status)
                        fprintf(stream, "%sthe status of pod readiness gate \"%s\" is not \"True\", but %s",
                                separator, *gate, status);
                else
                        fprintf(stream,
                                "%scorresponding condition of pod readiness gate \"%s\" does not exist.",
                                separator, *gate);
                separator = ", ";
        }
}

static json_t *unmet_condition(const Pod *pod, const char *type, Condition unmet) {
        bool for_gates = unmet == CONDITION_READY && pod_condition_holds(pod, CONDITION_CONTAINERS_READY);
        _cleanup_free_ char *message = NULL;
        char *buffer = NULL;
        size_t size;
        FILE *stream = open_memstream(&buffer, &size);

        if (!stream)
                return NULL;
        if (for_gates)
                print_gates(stream, pod);
        else
                print_containers(stream, &pod->state, unmet);
        message = text_stream_finish(stream, &buffer);

        return condition(type, false, pod->last.conditions[unmet].since,
                         for_gates                        ? "ReadinessGatesNotReady"
                         : unmet == CONDITION_INITIALIZED ? "ContainersNotInitialized"
                                                          : "ContainersNotReady",
                         message);
}

static json_t *tracked_condition(const Pod *pod, const char *type, Condition tracked, Phase phase) {
        bool holds = pod_condition_holds(pod, tracked);
        const char *reason = NULL;

        if (tracked != CONDITION_SANDBOX_READY && phase == PHASE_SUCCEEDED)
                reason = "PodCompleted";
        else if (tracked >= CONDITION_CONTAINERS_READY && phase == PHASE_FAILED)
                reason = "PodFailed";
        else if (tracked != CONDITION_SANDBOX_READY && !holds)
                return unmet_condition(pod, type, tracked);
        return condition(type, holds, pod->last.conditions[tracked].since, reason, NULL);
}

static void add_resize_condition(json_t **array, const char *type, usec_t since, const char *reason,
                                 const char *message) {
        json_t *added = condition(type, true, since, reason, message);

        (void) json_object_set_new(added, "lastProbeTime", json_timestamp(since));
        json_append(array, added);
}

static void add_resize_conditions(const Pod *pod, json_t **array) {
        const PendingResize pending = pod_source_status(pod).pending_resize;

        if (pending.since > 0)
                add_resize_condition(array, "PodResizePending", pending.since,
                                     pending.is_infeasible ? "Infeasible" : "Deferred", pending.message);
        if (pod_condition_holds(pod, CONDITION_RESIZING))
                add_resize_condition(array, "PodResizeInProgress",
                                     pod->last.conditions[CONDITION_RESIZING].since,
                                     pod->resize_problem ? "Error" : NULL, pod->resize_problem);
}

static json_t *restarting_condition(const Pod *pod, Phase phase) {
        bool holds = phase < PHASE_SUCCEEDED && pod_condition_holds(pod, CONDITION_RESTARTING_ALL);

        return condition("AllContainersRestarting", holds,
                         pod->last.conditions[CONDITION_RESTARTING_ALL].since,
                         holds ? "RestartAllContainersStarted" : NULL,
                         holds ? "container exited with restart policy rule" : NULL);
}

static void add_disruption_target(json_t **array, usec_t since, const char *message) {
        json_append(array, condition("DisruptionTarget", true, since, "TerminationByKubelet", message));
}

static json_t *conditions(const Pod *pod, Phase phase, PodStopReason stop_reason) {
        const Eviction *eviction = pod->stop.eviction;
        const PodSourceStatus source = pod_source_status(pod);
        json_t *array = json_array();

        /* A pod that broke its own limit was not disrupted. */
        if (stop_reason == POD_STOP_EVICTED && eviction && eviction->kind != SHORTAGE_LIMIT)
                add_disruption_target(&array, eviction->time, eviction->message);
        if (stop_reason == POD_STOP_PREEMPTED)
                add_disruption_target(&array, pod->record.preempted_at,
                                      pod->node->cluster
                                              ? "Pod was preempted by Kubelet to accommodate a critical pod."
                                              : MESSAGE_PREEMPTED_BY_PRIORITY);
        if (stop_reason == POD_STOP_SHUT_DOWN)
                add_disruption_target(&array, pod->record.shut_down_at, MESSAGE_SHUT_DOWN);
        if (phase < PHASE_SUCCEEDED)
                add_resize_conditions(pod, &array);
        json_append(&array,
                    tracked_condition(pod, "PodReadyToStartContainers", CONDITION_SANDBOX_READY, phase));
        json_append(&array, tracked_condition(pod, "Initialized", CONDITION_INITIALIZED, phase));
        json_append(&array, tracked_condition(pod, "Ready", CONDITION_READY, phase));
        json_append(&array, tracked_condition(pod, "ContainersReady", CONDITION_CONTAINERS_READY, phase));
        json_append(&array, condition("PodScheduled", !source.is_unscheduled, pod->record.start_time,
                                      source.is_unscheduled ? "Unschedulable" : NULL,
                                      source.is_unscheduled ? source.wait_message : NULL));
        if (pod_can_restart_all(pod->record.spec))
                json_append(&array, restarting_condition(pod, phase));
        return array;
}

static const char *status_reason(const Pod *pod, PodStopReason stop_reason) {
        static const char *const reasons[] = {
                [POD_STOP_REFUSED] = REASON_REFUSED, [POD_STOP_EVICTED] = "Evicted",
                [POD_STOP_PREEMPTED] = "Preempting", [POD_STOP_EXPIRED] = "DeadlineExceeded",
                [POD_STOP_SHUT_DOWN] = "Terminated",
        };
        const PodSourceStatus source = pod_source_status(pod);

        if (stop_reason == POD_STOP_NONE && source.is_unscheduled)
                return source.wait_reason;
        return stop_reason == POD_STOP_REFUSED && pod->stop.refusal_reason ? pod->stop.refusal_reason
                                                                           : reasons[stop_reason];
}

static json_t *status_message(const Pod *pod, PodStopReason stop_reason) {
        const PodSourceStatus source = pod_source_status(pod);

        switch (stop_reason) {
        case POD_STOP_EVICTED:
                return json_text(pod->stop.eviction ? pod->stop.eviction->message : NULL);
        case POD_STOP_REFUSED:
                return json_sprintf("Pod was rejected: %s",
                                    strempty(pod->stop.refusal ?: pod->record.spec->refusal));
        case POD_STOP_PREEMPTED:
                if (pod->node->cluster)
                        return json_string(MESSAGE_PREEMPTED);
                return json_sprintf(MESSAGE_PREEMPTED_BY_PRIORITY "%s%s", source.wait_message ? "; " : "",
                                    strempty(source.wait_message));
        case POD_STOP_EXPIRED:
                return json_string(MESSAGE_EXPIRED);
        case POD_STOP_SHUT_DOWN:
                return json_string(MESSAGE_SHUT_DOWN);
        case POD_STOP_NONE:
                break;
        }

        if (source.edit_problem && !pod->state.deleted)
                return json_text(source.edit_problem);

        bool is_settled = !pod->state.deleted && (pod_is_terminal(&pod->state) ||
                                                  pod_condition_holds(pod, CONDITION_CONTAINERS_READY));
        return json_text(is_settled ? NULL : blocking_problem(pod));
}

static json_t *ip_list(IpPair ips) {
        if (!ips.primary)
                return NULL;
        return json_pack("[{s:s}, o*]", "ip", ips.primary,
                         ips.secondary ? json_pack("{s:s}", "ip", ips.secondary) : NULL);
}

static json_t *status_summary(const Pod *pod, const char *phase_name, PodStopReason stop_reason) {
        return json_build((JsonMembers){
                { "phase", json_string(phase_name) },
                { "reason", json_string(status_reason(pod, stop_reason)) },
                { "message", status_message(pod, stop_reason) },
                { "qosClass", json_string(qos_class_names[pod_qos_class(pod->record.spec)]) },
                { "startTime", json_timestamp(pod->record.start_time) },
        });
}

static json_t *pod_level_bound(const Pod *pod, Bound bound) {
        return resource_list_to_json(&pod->record.spec->resources.bounds[bound]);
}

/* Left out during a resize, so that the API server keeps showing the old amounts until they have changed. */
static json_t *pod_level_resources(const Pod *pod) {
        const ResourceList *bounds = pod->record.spec->resources.bounds;

        if (bounds[BOUND_REQUEST].count + bounds[BOUND_LIMIT].count == 0 || pod->state.resize != RESIZE_NONE)
                return NULL;
        return json_build((JsonMembers){ { "requests", pod_level_bound(pod, BOUND_REQUEST) },
                                         { "limits", pod_level_bound(pod, BOUND_LIMIT) } });
}

json_t *pod_status_to_json(const Pod *pod, const char *phase_name, Phase phase, PodStopReason stop_reason) {
        _cleanup_json_ json_t *whole = status_summary(pod, phase_name, stop_reason);
        json_t *details = json_build((JsonMembers){
                { "conditions", conditions(pod, phase, stop_reason) },
                { "hostIP", json_string(node_ips(pod->node).primary) },
                { "hostIPs", ip_list(node_ips(pod->node)) },
                { "podIP", json_string(pod_ips(&pod->state, pod->node).primary) },
                { "podIPs", ip_list(pod_ips(&pod->state, pod->node)) },
                { "initContainerStatuses", container_statuses(pod, CONTAINER_INIT) },
                { "containerStatuses", container_statuses(pod, CONTAINER_REGULAR) },
                { "ephemeralContainerStatuses", container_statuses(pod, CONTAINER_EPHEMERAL) },
                { "allocatedResources", pod_level_bound(pod, BOUND_REQUEST) },
                { "resources", pod_level_resources(pod) },
        });

        return json_object_update_new(whole, details) < 0 ? NULL : TAKE_PTR(whole);
}

static bool run_status_is_known(const Run *run) {
        return run->state == RUN_NONE || run->has_status;
}

bool pod_status_is_known(const Pod *pod) {
        if (!pod->state.observed && !pod_is_inactive(&pod->state))
                return false;
        if (pod->state.observed && pod_source_status(pod).api && !pod->last.has_reported_runs)
                return false;
        FOREACH_ITEM(container, pod->state.containers)
                if (!run_status_is_known(&container->current) || !run_status_is_known(&container->previous))
                        return false;
        return run_status_is_known(&pod->state.sandbox);
}

json_t *pod_cluster_status(const Pod *pod, Phase reported) {
        Phase phase = pod_phase(&pod->state);

        /* The pod never was on the node, so it has neither conditions nor addresses. */
        if (pod->state.stop_reason == POD_STOP_REFUSED && !pod->state.has_node_state)
                return status_summary(pod, phase_names[phase], POD_STOP_REFUSED);

        /* A terminal phase makes the cluster give the pod's resources and devices to other pods. */
        if (phase >= PHASE_SUCCEEDED &&
            (!pod_has_stopped(&pod->state) || pod->state.allocation != ALLOCATION_NONE))
                return pod_status_to_json(pod, phase_names[reported], reported, POD_STOP_NONE);
        return pod_status_to_json(pod, phase_names[phase], phase, pod->state.stop_reason);
}
