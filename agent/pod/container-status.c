/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/container-status.h"

#include "volume/container-mounts.h"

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
                { "startedAt", json_string(timestamp_format(run->started).text) }, /* 1970 if it never did */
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
        json_t *message;

        /* A start that failed is a crash like any other, and lastState has its cause. */
        if (reason && !(backs_off && streq(reason, "RunContainerError")))
                message = json_text(container->waiting_message);
        else if (backs_off) {
                reason = "CrashLoopBackOff";
                message = json_sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)",
                                       duration_format(container->restart.delay).text, container->spec->name,
                                       metadata->name, metadata->namespace, metadata->uid);
        } else if (container->current.state == RUN_EXITED &&
                   container->current.stop_reason == STOP_POST_START) {
                reason = "PostStartHookError";
                message = NULL;
        } else {
                reason = pod->record.spec->init_containers.count > 0 ? "PodInitializing"
                                                                     : "ContainerCreating";
                message = NULL;
        }
        return in_state("waiting", json_pack("{s:s, s:o*}", "reason", reason, "message", message));
}

/* Controllers take a container that still waits for one that may yet run. */
static json_t *never_ran_state(void) {
        return json_pack("{s:{s:i, s:s, s:s}}", "terminated", "exitCode", UNSEEN_EXIT_CODE, "reason",
                         REASON_UNSEEN_EXIT, "message", MESSAGE_UNSEEN_EXIT);
}

/* The words are the kubelet's. */
static json_t *pruned_state(void) {
        return json_pack(
                "{s:{s:i, s:s, s:s}}", "terminated", "exitCode", 0, "reason", "Completed", "message",
                "Unable to get init container status from container runtime and pod has been initialized, treat it as exited normally");
}

static void show_actual(json_t *resources, Bound bound, const char *name, Quantity amount) {
        if (amount.nanos > 0)
                (void) json_object_set_new(json_ensure_object(resources, bound_to_field(bound)), name,
                                           json_string(quantity_format(amount).text));
        else
                (void) json_object_del(json_object_get(resources, bound_to_field(bound)), name);
}

/* Those of its spec, but for what a resize has not reached yet. */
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
            (current->state == RUN_EXITED && !current->detailed))
                now = in_state("running",
                               json_pack("{s:o*}", "startedAt", json_timestamp(current->started)));
        else if (current->state == RUN_EXITED && !will_restart)
                now = terminated_state(pod, current);
        else if (container_was_pruned(state, container))
                now = pruned_state();
        else if (state->spec->assigned && pod_is_terminal(state) && pod_has_stopped(state) &&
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
                { "started", is_ephemeral ? NULL : json_boolean(container_has_started(container)) },
                { "restartCount", json_integer(container_restart_count(container)) },
                { "image", json_text(current->image ?: container->spec->image) },
                { "imageID", json_text(strempty(current->image_id)) },
                { "containerID", container_id(pod, current) },
                { "resources", shows_resources ? actual_resources(state, container) : NULL },
                { "allocatedResources",
                  shows_resources ? resource_list_to_json(&container->spec->resources.bounds[BOUND_REQUEST])
                                  : NULL },
                { "volumeMounts", mounts_status(pod->record.spec, pod->context->runtime, container->spec) },
        });
}

json_t *container_statuses(const Pod *pod, ContainerKind kind) {
        _cleanup_json_ json_t *array = json_array();

        FOREACH_ITEM(container, pod->state.containers) {
                size_t position = json_array_size(array);

                if ((container->spec->kind == CONTAINER_SIDECAR ? CONTAINER_INIT : container->spec->kind) !=
                    kind)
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
