/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/status.h"

#include "base/text.h"

static bool container_is_ready(const PodState *pod, const ContainerState *container) {
        if (container->spec->kind == CONTAINER_INIT)
                return container_succeeded(container);
        return container->current.state == RUN_RUNNING && pod->verdict == VERDICT_NONE;
}

bool pod_condition_holds(const PodState *pod, Condition condition) {
        if (condition == CONDITION_SANDBOX_READY)
                return pod->sandbox.state == RUN_RUNNING;
        if (condition == CONDITION_INITIALIZED)
                return !pod_initializing(pod);

        FOREACH_ITEM(container, pod->containers)
                if (container->spec->kind != CONTAINER_INIT && !container_is_ready(pod, container))
                        return false;
        return true;
}

const char *pod_phase_name(const Pod *pod) {
        return pod->unseen && pod->state.verdict == VERDICT_NONE ? "Unknown"
                                                                 : phase_names[pod_phase(&pod->state)];
}

/* What keeps the pod as a whole from going on, if anything. */
static const char *obstacle(const Pod *pod) {
        const PodContext *context = pod->context;

        if (pod->unsupported)
                return pod->record.spec->refusal;
        if (pod->state.held)
                return pod->has_preempted ? "waiting for the pods that it preempted to stop"
                                          : "waiting for the API server to confirm the pod";
        if (!context->runtime->ready)
                return context->runtime->problem;
        if (!context->tree->ready)
                return context->tree->problem;
        return pod->problem ?: pod->content_problem;
}

static json_t *container_id(const Pod *pod, const Run *run) {
        return run->id ? json_sprintf("%s://%s", strempty(pod->context->runtime->name), run->id) : NULL;
}

static json_t *in_state(const char *name, json_t *details) {
        return json_pack("{s:o}", name, details);
}

static json_t *terminated_state(const Pod *pod, const Run *run) {
        if (run->state != RUN_EXITED || !run->detailed)
                return json_object();

        json_t *details = json_build((JsonMembers){
                { "exitCode", json_integer(run->exit_code) },
                { "reason", json_text(run->reason) },
                { "message", json_text(run->message) },
                { "startedAt", json_timestamp(run->started) },
                { "finishedAt", json_timestamp(run->finished) },
                { "containerID", container_id(pod, run) },
        });
        return in_state("terminated", details);
}

static json_t *waiting_state(const Pod *pod, const ContainerState *container) {
        const Metadata *metadata = pod_metadata(pod);
        const char *reason = container->waiting_reason;
        json_t *message;

        if (reason)
                message = json_text(container->waiting_message);
        else if (container->current.state == RUN_EXITED && container->restart.until > clock_monotonic()) {
                reason = "CrashLoopBackOff";
                message = json_sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)",
                                       duration_format(container->restart.delay).text, container->spec->name,
                                       metadata->name, metadata->namespace, metadata->uid);
        } else {
                reason = pod->record.spec->init_containers.count > 0 ? "PodInitializing"
                                                                     : "ContainerCreating";
                message = NULL;
        }
        return in_state("waiting", json_pack("{s:s, s:o*}", "reason", reason, "message", message));
}

/* Controllers take a container that still waits for one that may yet run. */
static json_t *never_ran_state(void) {
        return json_pack("{s:{s:i, s:s, s:s}}", "terminated", "exitCode", 137, "reason",
                         "ContainerStatusUnknown", "message",
                         "The container could not be located when the pod was terminated");
}

static json_t *container_status(const Pod *pod, const ContainerState *container) {
        const PodState *state = &pod->state;
        const Run *current = &container->current, *last = &container->previous;
        bool will_restart =
                !state->deleted && !pod_is_over(state) && container_wants_start(state, container);
        json_t *now;

        if (current->state == RUN_RUNNING || (current->state == RUN_EXITED && !current->detailed))
                now = in_state("running",
                               json_pack("{s:o*}", "startedAt", json_timestamp(current->started)));
        else if (current->state == RUN_EXITED && !will_restart)
                now = terminated_state(pod, current);
        else if (state->spec->assigned && pod_is_over(state) && pod_has_stopped(state) &&
                 !pod_initializing(state))
                now = never_ran_state();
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
                { "started", json_boolean(current->state == RUN_RUNNING) },
                { "restartCount", json_integer(current->attempt) },
                { "image", json_string(container->spec->image) },
                { "imageID", json_text(strempty(current->image_id)) },
                { "containerID", container_id(pod, current) },
        });
}

/* Init containers in their order, the others by name. NULL if there are none. */
static json_t *container_statuses(const Pod *pod, bool init) {
        _cleanup_json_ json_t *array = json_array();

        FOREACH_ITEM(container, pod->state.containers) {
                size_t position = json_array_size(array);

                if ((container->spec->kind != CONTAINER_REGULAR) != init)
                        continue;
                while (!init && position > 0 &&
                       strcmp(strempty(json_get_string(json_array_get(array, position - 1), "name")),
                              container->spec->name) > 0)
                        position--;
                if (json_array_insert_new(array, position, container_status(pod, container)) < 0)
                        return NULL;
        }
        bool never_admitted = !pod->state.engaged && (pod->record.spec->refusal || pod->refusal);

        return json_array_size(array) > 0 && !pod->unseen && !never_admitted ? TAKE_PTR(array) : NULL;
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
static char *name_containers(const PodState *pod, Condition unmet) {
        const ContainerState *waited_for = pod_initializing(pod);
        const char *separator = "";
        char *buffer = NULL;
        size_t size;
        FILE *stream = open_memstream(&buffer, &size);

        if (!stream)
                return NULL;

        fprintf(stream, "containers with %s status: [", unmet == CONDITION_READY ? "unready" : "incomplete");
        FOREACH_ITEM(container, pod->containers) {
                ContainerKind kind = container->spec->kind;

                if (unmet == CONDITION_READY ? kind != CONTAINER_INIT && !container_is_ready(pod, container)
                                             : kind != CONTAINER_REGULAR && container >= waited_for) {
                        fprintf(stream, "%s%s", separator, container->spec->name);
                        separator = " ";
                }
        }
        fputc(']', stream);
        return text_stream_finish(stream, &buffer);
}

static json_t *tracked_condition(const Pod *pod, const char *type, Condition tracked, Phase phase) {
        bool holds = pod_condition_holds(&pod->state, tracked);
        _cleanup_free_ char *message = NULL;
        const char *reason = NULL;

        if (tracked != CONDITION_SANDBOX_READY && phase == PHASE_SUCCEEDED)
                reason = "PodCompleted";
        else if (tracked == CONDITION_READY && phase == PHASE_FAILED)
                reason = "PodFailed";
        else if (tracked != CONDITION_SANDBOX_READY && !holds) {
                reason = tracked == CONDITION_READY ? "ContainersNotReady" : "ContainersNotInitialized";
                message = name_containers(&pod->state, tracked);
        }
        return condition(type, holds, pod->conditions[tracked].since, reason, message);
}

static json_t *conditions(const Pod *pod, Phase phase, Verdict verdict) {
        json_t *array = json_array();

        /* A pod that broke its own limit was not disrupted. */
        if (verdict == VERDICT_EVICTED && pod->eviction && pod->eviction->kind != SHORTAGE_LIMIT)
                json_append(&array, condition("DisruptionTarget", true, pod->eviction->time,
                                              "TerminationByKubelet", pod->eviction->message));
        if (verdict == VERDICT_PREEMPTED)
                json_append(&array,
                            condition("DisruptionTarget", true, pod->record.preempted_at,
                                      "TerminationByKubelet",
                                      "Pod was preempted by Kubelet to accommodate a critical pod."));
        json_append(&array,
                    tracked_condition(pod, "PodReadyToStartContainers", CONDITION_SANDBOX_READY, phase));
        json_append(&array, tracked_condition(pod, "Initialized", CONDITION_INITIALIZED, phase));
        json_append(&array, tracked_condition(pod, "Ready", CONDITION_READY, phase));
        json_append(&array, tracked_condition(pod, "ContainersReady", CONDITION_READY, phase));
        json_append(&array, condition("PodScheduled", true, pod->record.start_time, NULL, NULL));
        return array;
}

static const char *status_reason(const Pod *pod, Verdict verdict) {
        static const char *const reasons[] = {
                [VERDICT_REFUSED] = REASON_REFUSED,
                [VERDICT_EVICTED] = "Evicted",
                [VERDICT_PREEMPTED] = "Preempting",
        };

        return verdict == VERDICT_REFUSED && pod->refusal_reason ? pod->refusal_reason : reasons[verdict];
}

static json_t *status_message(const Pod *pod, Verdict verdict) {
        switch (verdict) {
        case VERDICT_EVICTED:
                return json_text(pod->eviction ? pod->eviction->message : NULL);
        case VERDICT_REFUSED:
                return json_sprintf("Pod was rejected: %s",
                                    strempty(pod->refusal ?: pod->record.spec->refusal));
        case VERDICT_PREEMPTED:
                return json_string(MESSAGE_PREEMPTED);
        case VERDICT_NONE:
                break;
        }

        bool is_settled = !pod->state.deleted &&
                          (pod_is_over(&pod->state) || pod_condition_holds(&pod->state, CONDITION_READY));
        return json_text(is_settled ? NULL : obstacle(pod));
}

static json_t *ip_list(const char *ip) {
        return ip ? json_pack("[{s:s}]", "ip", ip) : NULL;
}

static json_t *status(const Pod *pod, const char *phase_name, Phase phase, Verdict verdict) {
        return json_build((JsonMembers){
                { "phase", json_string(phase_name) },
                { "reason", json_string(status_reason(pod, verdict)) },
                { "message", status_message(pod, verdict) },
                { "conditions", conditions(pod, phase, verdict) },
                { "qosClass", json_string(qos_class_names[pod_qos_class(pod->record.spec)]) },
                { "startTime", json_timestamp(pod->record.start_time) },
                { "hostIP", json_string(pod_context_host_ip(pod->context)) },
                { "hostIPs", ip_list(pod_context_host_ip(pod->context)) },
                { "podIP", json_string(pod_ip(pod)) },
                { "podIPs", ip_list(pod_ip(pod)) },
                { "initContainerStatuses", container_statuses(pod, /* init= */ true) },
                { "containerStatuses", container_statuses(pod, /* init= */ false) },
        });
}

static bool run_is_described(const Run *run) {
        return run->state == RUN_NONE || run->detailed;
}

bool pod_status_is_known(const Pod *pod) {
        if (!pod->observed && !pod_is_dormant(&pod->state))
                return false;
        FOREACH_ITEM(container, pod->state.containers)
                if (!run_is_described(&container->current) || !run_is_described(&container->previous))
                        return false;
        return run_is_described(&pod->state.sandbox);
}

json_t *pod_cluster_status(const Pod *pod, Phase shown) {
        Phase phase = pod_phase(&pod->state);

        if (phase >= PHASE_SUCCEEDED && !pod_has_stopped(&pod->state))
                return status(pod, phase_names[shown], shown, VERDICT_NONE);
        return status(pod, phase_names[phase], phase, pod->state.verdict);
}

json_t *pod_to_json(const Pod *pod) {
        _cleanup_json_ json_t *json = pod_spec_to_json(pod->record.spec);
        json_t *metadata = json_object_get(json, "metadata");
        int r;

        r = json_object_set_new(
                json, "status",
                status(pod, pod_phase_name(pod), pod_phase(&pod->state), pod->state.verdict));
        r |= json_object_set_new(metadata, "creationTimestamp", json_timestamp(pod->record.start_time));
        if (pod->deleted_at > 0)
                r |= json_object_set_new(
                        metadata, "deletionTimestamp",
                        json_timestamp(pod->deleted_at + pod->record.spec->grace_seconds * USEC_PER_SEC));
        return r < 0 ? NULL : TAKE_PTR(json);
}
