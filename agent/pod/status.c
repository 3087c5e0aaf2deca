/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/status.h"

#include "pod/container-status.h"

#define SLOW_WORK_USEC (10 * USEC_PER_SEC)
#define MESSAGE_DISPLACED "Preempted by a pod of higher priority"

static bool serves(const ContainerState *container) {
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
                return !pod_initializing(state);
        if (condition == CONDITION_RESIZING)
                return state->resize != RESIZE_NONE;

        FOREACH_ITEM(container, state->containers)
                if (serves(container) && !container_is_ready(state, container))
                        return false;
        FOREACH_ITEM(gate, state->spec->readiness_gates)
                if (condition == CONDITION_READY && !streq(gate_status(pod, *gate), "True"))
                        return false;
        return true;
}

/* What keeps the pod as a whole from going on, if anything. */
static const char *obstacle(const Pod *pod) {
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
        return pod->problem ?: pod->volumes.content_problem ?: pod->devices.problem;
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

static bool is_incomplete(const ContainerState *container, const ContainerState *waited_for) {
        return container >= waited_for &&
               (container->spec->kind == CONTAINER_INIT || container->spec->kind == CONTAINER_SIDECAR);
}

/* "containers with unready status: [a b]" */
static void print_containers(FILE *stream, const PodState *pod, Condition unmet) {
        const ContainerState *waited_for = pod_initializing(pod);
        const char *separator = "";

        fprintf(stream, "containers with %s status: [",
                unmet == CONDITION_INITIALIZED ? "incomplete" : "unready");
        FOREACH_ITEM(container, pod->containers)
                if (unmet == CONDITION_INITIALIZED
                            ? is_incomplete(container, waited_for)
                            : serves(container) && !container_is_ready(pod, container)) {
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

static json_t *conditions(const Pod *pod, Phase phase, PodStopReason stop_reason) {
        const PodSourceStatus source = pod_source_status(pod);
        json_t *array = json_array();

        /* A pod that broke its own limit was not disrupted. */
        if (stop_reason == POD_STOP_EVICTED && pod->stop.eviction &&
            pod->stop.eviction->kind != SHORTAGE_LIMIT)
                json_append(&array, condition("DisruptionTarget", true, pod->stop.eviction->time,
                                              "TerminationByKubelet", pod->stop.eviction->message));
        if (stop_reason == POD_STOP_PREEMPTED)
                json_append(&array,
                            condition("DisruptionTarget", true, pod->record.preempted_at,
                                      "TerminationByKubelet",
                                      pod->node->cluster
                                              ? "Pod was preempted by Kubelet to accommodate a critical pod."
                                              : MESSAGE_DISPLACED));
        if (stop_reason == POD_STOP_SHUT_DOWN)
                json_append(&array, condition("DisruptionTarget", true, pod->record.shut_down_at,
                                              "TerminationByKubelet", MESSAGE_SHUT_DOWN));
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
                return json_sprintf(MESSAGE_DISPLACED "%s%s", source.wait_message ? "; " : "",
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
        return json_text(is_settled ? NULL : obstacle(pod));
}

static json_t *ip_list(IpPair ips) {
        if (!ips.primary)
                return NULL;
        return json_pack("[{s:s}, o*]", "ip", ips.primary,
                         ips.secondary ? json_pack("{s:s}", "ip", ips.secondary) : NULL);
}

static json_t *outline(const Pod *pod, const char *phase_name, PodStopReason stop_reason) {
        return json_build((JsonMembers){
                { "phase", json_string(phase_name) },
                { "reason", json_string(status_reason(pod, stop_reason)) },
                { "message", status_message(pod, stop_reason) },
                { "qosClass", json_string(qos_class_names[pod_qos_class(pod->record.spec)]) },
                { "startTime", json_timestamp(pod->record.start_time) },
        });
}

json_t *pod_status_to_json(const Pod *pod, const char *phase_name, Phase phase, PodStopReason stop_reason) {
        _cleanup_json_ json_t *whole = outline(pod, phase_name, stop_reason);
        json_t *details = json_build((JsonMembers){
                { "conditions", conditions(pod, phase, stop_reason) },
                { "hostIP", json_string(node_ips(pod->node).primary) },
                { "hostIPs", ip_list(node_ips(pod->node)) },
                { "podIP", json_string(pod_ips(&pod->state, pod->node).primary) },
                { "podIPs", ip_list(pod_ips(&pod->state, pod->node)) },
                { "initContainerStatuses", container_statuses(pod, CONTAINER_INIT) },
                { "containerStatuses", container_statuses(pod, CONTAINER_REGULAR) },
                { "ephemeralContainerStatuses", container_statuses(pod, CONTAINER_EPHEMERAL) },
        });

        return json_object_update_new(whole, details) < 0 ? NULL : TAKE_PTR(whole);
}

static bool run_is_described(const Run *run) {
        return run->state == RUN_NONE || run->detailed;
}

bool pod_status_is_known(const Pod *pod) {
        if (!pod->state.observed && !pod_is_inactive(&pod->state))
                return false;
        if (pod->state.observed && pod_source_status(pod).api && !pod->last.has_reported_runs)
                return false;
        FOREACH_ITEM(container, pod->state.containers)
                if (!run_is_described(&container->current) || !run_is_described(&container->previous))
                        return false;
        return run_is_described(&pod->state.sandbox);
}

json_t *pod_cluster_status(const Pod *pod, Phase reported) {
        Phase phase = pod_phase(&pod->state);

        /* It never was on the node, so it has neither conditions nor addresses. */
        if (pod->state.stop_reason == POD_STOP_REFUSED && !pod->state.has_node_state)
                return outline(pod, phase_names[phase], POD_STOP_REFUSED);

        /* A final phase makes the cluster give the pod's devices to others. */
        if (phase >= PHASE_SUCCEEDED &&
            (!pod_has_stopped(&pod->state) || pod->state.devices != DEVICES_NONE))
                return pod_status_to_json(pod, phase_names[reported], reported, POD_STOP_NONE);
        return pod_status_to_json(pod, phase_names[phase], phase, pod->state.stop_reason);
}
