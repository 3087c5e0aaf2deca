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

        if (!context->runtime->ready)
                return context->runtime->problem;
        return context->tree->ready ? pod->problem : context->tree->problem;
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
        return json_array_size(array) > 0 && !pod->unseen && !pod->record.spec->refusal ? TAKE_PTR(array)
                                                                                        : NULL;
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

static json_t *tracked_condition(const Pod *pod, const char *type, Condition tracked,
                                 const char *reason_if_not) {
        bool holds = pod_condition_holds(&pod->state, tracked);

        return condition(type, holds, pod->conditions[tracked].since, holds ? NULL : reason_if_not, NULL);
}

static json_t *conditions(const Pod *pod, Phase phase) {
        const char *unready = phase == PHASE_SUCCEEDED ? "PodCompleted"
                              : phase == PHASE_FAILED  ? "PodFailed"
                                                       : "ContainersNotReady";
        json_t *array = json_array();

        if (pod->eviction)
                json_append(&array, condition("DisruptionTarget", true, pod->eviction->time,
                                              "TerminationByKubelet", pod->eviction->message));
        json_append(&array,
                    tracked_condition(pod, "PodReadyToStartContainers", CONDITION_SANDBOX_READY, NULL));
        json_append(&array, tracked_condition(pod, "Initialized", CONDITION_INITIALIZED,
                                              "ContainersNotInitialized"));
        json_append(&array, tracked_condition(pod, "Ready", CONDITION_READY, unready));
        json_append(&array, tracked_condition(pod, "ContainersReady", CONDITION_READY, unready));
        json_append(&array, condition("PodScheduled", true, pod->record.start_time, NULL, NULL));
        return array;
}

static json_t *status_message(const Pod *pod) {
        switch (pod->state.verdict) {
        case VERDICT_EVICTED:
                return json_text(pod->eviction ? pod->eviction->message : NULL);
        case VERDICT_REFUSED:
                return json_sprintf("Pod was rejected: %s",
                                    strempty(pod->refusal ?: pod->record.spec->refusal));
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

static json_t *status(const Pod *pod) {
        static const char *const reasons[] = {
                [VERDICT_REFUSED] = "Refused", [VERDICT_EVICTED] = "Evicted"
        };
        Phase phase = pod_phase(&pod->state);

        return json_build((JsonMembers){
                { "phase", json_string(pod_phase_name(pod)) },
                { "reason", json_string(reasons[pod->state.verdict]) },
                { "message", status_message(pod) },
                { "conditions", conditions(pod, phase) },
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

json_t *pod_to_json(const Pod *pod) {
        _cleanup_json_ json_t *json = pod_spec_to_json(pod->record.spec);
        json_t *metadata = json_object_get(json, "metadata");
        int r;

        r = json_object_set_new(json, "status", status(pod));
        r |= json_object_set_new(metadata, "creationTimestamp", json_timestamp(pod->record.start_time));
        if (pod->state.deleted)
                r |= json_object_set_new(
                        metadata, "deletionTimestamp",
                        json_timestamp(pod->deleted_at + pod->record.spec->grace_seconds * USEC_PER_SEC));
        return r < 0 ? NULL : TAKE_PTR(json);
}
