/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/state.h"

#include "api/pod/restart-rules.h"

/* As with the kubelet, a run that lasted this long resets the back-off. */
#define BACKOFF_RESET_USEC (600 * USEC_PER_SEC)

const char *const phase_names[] = { "Pending", "Running", "Succeeded", "Failed", NULL };

void run_done(Run *run) {
        free(run->id);
        free(run->reason);
        free(run->message);
        free(run->image);
        free(run->image_id);
        *run = (Run){};
}

int pod_state_reserve(PodState *pod, size_t n_containers) {
        ContainerState *grown =
                reallocarray(pod->containers.items, MAX(n_containers, 1), sizeof(ContainerState));

        assert(n_containers >= pod->containers.count);
        if (!grown)
                return -ENOMEM;
        pod->containers.items = grown;
        for (size_t i = pod->containers.count; i < n_containers; i++)
                grown[i] = (ContainerState){};
        return 0;
}

void pod_state_set_spec(PodState *pod, const PodSpec *spec) {
        pod->spec = spec;
        pod->containers.count = spec->all_containers.count;
        for (size_t i = 0; i < pod->containers.count; i++) {
                pod->containers.items[i].spec = &spec->all_containers.items[i];
                pod->containers.items[i].needs_allocation =
                        pod_has_user_namespace(spec) ||
                        container_asks_for_devices(&spec->all_containers.items[i]);
        }
}

int pod_state_init(PodState *pod, const PodSpec *spec) {
        *pod = (PodState){
                .stop_reason = spec->refusal && !spec->assigned ? POD_STOP_REFUSED : POD_STOP_NONE,
                .stale = true,
        };
        if (pod_state_reserve(pod, spec->all_containers.count) < 0)
                return -ENOMEM;
        pod_state_set_spec(pod, spec);
        return 0;
}

void pod_state_clear_garbage(PodState *pod) {
        FOREACH_ITEM(item, pod->garbage)
                free(item->id);
        free(TAKE_PTR(pod->garbage.items));
        pod->garbage.count = 0;
}

void pod_state_done(PodState *pod) {
        FOREACH_ITEM(container, pod->containers) {
                run_done(&container->current);
                run_done(&container->previous);
                free(container->waiting_message);
                json_decref(container->volume_images);
        }
        free(pod->containers.items);
        free(pod->ips[0]);
        free(pod->ips[1]);
        free(pod->network_namespace);
        run_done(&pod->sandbox);
        pod_state_clear_garbage(pod);
}

void pod_state_discard(PodState *pod, Run *run, bool is_sandbox) {
        Garbage *item = run->id ? ARRAY_APPEND(pod->garbage) : NULL;

        if (item)
                *item = (Garbage){ TAKE_PTR(run->id), is_sandbox };
        run_done(run);
}

bool pod_has_run(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (container->current.state != RUN_NONE || container->previous.state != RUN_NONE)
                        return true;
        return false;
}

bool pod_needs_allocation(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (container->needs_allocation)
                        return true;
        return pod_asks_for_devices(pod->spec);
}

bool container_has_run_in_sandbox(const ContainerState *container) {
        return container->current.state != RUN_NONE && !run_is_superseded(&container->current);
}

bool container_succeeded(const ContainerState *container) {
        const Run *run = &container->current;

        /* An init container's shell can exit with 0 after the kernel killed the process doing its work. */
        return run->state == RUN_EXITED && run->has_status && run->exit_code == 0 &&
               run->stop_reason != STOP_RESTART_ALL &&
               !(container->spec->kind == CONTAINER_INIT && streq(run->reason, "OOMKilled"));
}

static bool container_failed(const ContainerState *container) {
        return container->current.state == RUN_EXITED && container->current.has_status &&
               !container_succeeded(container);
}

static bool has_probe(const ContainerState *container, ProbeKind kind) {
        return container->spec->probes[kind].handler.type != HANDLER_NONE;
}

static bool is_past_post_start(const Run *run) {
        return run->state == RUN_RUNNING && (run->post_start == HOOK_NONE || run->post_start == HOOK_DONE);
}

bool container_has_started(const ContainerState *container) {
        return is_past_post_start(&container->current) &&
               (container->current.passed_startup || !has_probe(container, PROBE_STARTUP));
}

bool container_was_pruned(const PodState *pod, const ContainerState *container) {
        const ContainerState *waited_for = pod_pending_init_container(pod);

        return container->spec->kind == CONTAINER_INIT && container->current.state == RUN_NONE &&
               (!waited_for || waited_for > container);
}

uint32_t container_restart_count(const ContainerState *container) {
        const Run *run = &container->current;

        if (run->state == RUN_NONE)
                return container->previous.attempt;
        return run->attempt - (run->attempt > 0 && run_is_starting(run));
}

bool container_is_ready(const PodState *pod, const ContainerState *container) {
        if (container->spec->kind == CONTAINER_INIT)
                return container_succeeded(container) || container_was_pruned(pod, container);
        return container->spec->kind != CONTAINER_EPHEMERAL && pod->stop_reason == POD_STOP_NONE &&
               container->current.process_ended == 0 && container_has_started(container) &&
               (container->current.passes_readiness || !has_probe(container, PROBE_READINESS));
}

bool container_wants_probe(const PodState *pod, const ContainerState *container, ProbeKind kind) {
        const Run *run = &container->current;

        /* A probe needs the pod's address, which comes with the sandbox's status. */
        if (!has_probe(container, kind) || !is_past_post_start(run) || !run->has_status ||
            !pod->sandbox.has_status || run->process_ended > 0)
                return false;
        if (kind == PROBE_READINESS)
                return container_has_started(container);
        return run->stop_reason == STOP_NONE && pod->stop_deadline == 0 &&
               container_has_started(container) == (kind == PROBE_LIVENESS);
}

/* FNV-1a of a JSON object, whose bytes are written out as Go prints a slice. */
uint32_t container_hash(const ContainerSpec *spec) {
        const char *const parts[] = { "{\"image\":\"", spec->image, "\",\"name\":\"", spec->name, "\"}" };
        uint32_t hash = text_fnv1a(FNV1A_START, "([]uint8)[");
        const char *separator = "";

        for (size_t i = 0; i < ELEMENTSOF(parts); i++)
                for (const char *p = parts[i]; *p; p++, separator = " ") {
                        char number[8];

                        (void) TEXT_FORMAT(number, "%s%u", separator, (unsigned char) *p);
                        hash = text_fnv1a(hash, number);
                }
        return text_fnv1a(hash, "]");
}

bool container_is_outdated(const ContainerState *container) {
        ContainerKind kind = container->spec->kind;
        const Run *run = &container->current;

        return (kind == CONTAINER_REGULAR || kind == CONTAINER_SIDECAR) && run->state == RUN_RUNNING &&
               run->hash.set && run->hash.value != container_hash(container->spec);
}

static RestartAction action_for_exit(const ContainerState *container) {
        const Run *run = &container->current;

        return run->state == RUN_EXITED && run->has_status
                       ? container_restart_action(container->spec, run->exit_code)
                       : RESTART_ACTION_NONE;
}

/* Whether a container that has exited is to run again, by its rules or else its restart policy. */
static bool restarts_after_exit(const PodState *pod, const ContainerState *container) {
        RestartPolicy policy = container_restart_policy(pod->spec, container->spec);
        RestartAction action = action_for_exit(container);

        if (container->current.stop_reason >= STOP_CHANGED || action == RESTART_ACTION_ALL_CONTAINERS)
                return true;
        if (container->spec->kind == CONTAINER_INIT)
                return container_failed(container) &&
                       (action != RESTART_ACTION_NONE || policy != RESTART_NEVER);
        if (action != RESTART_ACTION_NONE || policy == RESTART_ALWAYS)
                return true;

        /* A container that was stopped for a probe or with its sandbox has not finished its work, even if it
         * exited with 0. A postStart hook, though, can fail just because the container has finished. */
        return policy == RESTART_ON_FAILURE &&
               (container_failed(container) ||
                (container->current.stop_began && container->current.stop_reason != STOP_POST_START));
}

bool container_wants_start(const PodState *pod, const ContainerState *container) {
        ContainerKind kind = container->spec->kind;

        if (pod->terminating)
                return false;
        if (container->current.state != RUN_EXITED)
                return !run_is_alive(&container->current);
        if (kind == CONTAINER_SIDECAR || (kind == CONTAINER_INIT && container->current.in_old_sandbox))
                return true;
        return kind != CONTAINER_EPHEMERAL && restarts_after_exit(pod, container);
}

/* Whether the pod had succeeded or failed by this time, which is realtime, leaving its sidecars aside. */
static bool had_ended(const PodState *pod, usec_t time) {
        bool all_finished = true;

        FOREACH_ITEM(container, pod->containers) {
                const Run *run = &container->current;
                bool is_finished = run->state == RUN_EXITED && run->finished <= time &&
                                   (!run->has_status || !restarts_after_exit(pod, container));

                if (container->spec->kind == CONTAINER_INIT && is_finished && container_failed(container))
                        return true;
                all_finished = all_finished && (container->spec->kind != CONTAINER_REGULAR || is_finished);
        }
        return all_finished;
}

/* A sidecar that was stopped because the pod had ended must not start it again. */
static bool causes_restart_of_all(const PodState *pod, const ContainerState *container) {
        return container_has_run_in_sandbox(container) &&
               action_for_exit(container) == RESTART_ACTION_ALL_CONTAINERS &&
               !had_ended(pod, container->current.finished);
}

bool pod_must_restart_all(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (causes_restart_of_all(pod, container))
                        return !pod->deleted && !pod->terminating && pod->stop_reason == POD_STOP_NONE;
        return false;
}

bool pod_is_stopping_all(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (container->current.stop_reason == STOP_RESTART_ALL &&
                    container->current.state == RUN_RUNNING)
                        return true;
        return false;
}

static void extend_restart_delay(ContainerState *container) {
        container->restart.delay =
                CLAMP(2 * container->restart.delay, BACKOFF_FIRST_USEC, BACKOFF_LIMIT_USEC);
}

void pod_state_restart_all(PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (causes_restart_of_all(pod, container))
                        extend_restart_delay(container);
                else
                        container->restart.until = 0;

        FOREACH_ITEM(container, pod->containers)
                if (container->spec->kind != CONTAINER_EPHEMERAL && container->current.state != RUN_NONE) {
                        container->current.stop_reason = STOP_RESTART_ALL;
                        container->current.stop_deadline = 0;
                }
}

const ContainerState *pod_pending_init_container(const PodState *pod) {
        const ContainerState *waited_for = NULL;

        /* A container that has started proves that all before it were done by then, whatever became of them
         * since. */
        FOREACH_ITEM(container, pod->containers) {
                ContainerKind kind = container->spec->kind;
                bool in_sandbox = container_has_run_in_sandbox(container);
                bool is_done = kind == CONTAINER_REGULAR ||
                               (in_sandbox && (kind == CONTAINER_INIT ? container_succeeded(container)
                                                                      : container_has_started(container)));

                if (kind == CONTAINER_EPHEMERAL)
                        break;
                if (in_sandbox)
                        waited_for = NULL;
                if (!is_done && !waited_for)
                        waited_for = container;
        }
        return waited_for;
}

Phase pod_phase(const PodState *pod) {
        bool any_run = false, any_alive = false, all_started = true, all_finished = true,
             all_succeeded = true;

        if (pod->stop_reason != POD_STOP_NONE)
                return PHASE_FAILED;
        if (pod_must_restart_all(pod))
                return pod_pending_init_container(pod) ? PHASE_PENDING : PHASE_RUNNING;

        FOREACH_ITEM(container, pod->containers) {
                const Run *run = &container->current;

                any_run = any_run || run->state != RUN_NONE;
                if (container->spec->kind == CONTAINER_INIT && container_failed(container) &&
                    !restarts_after_exit(pod, container))
                        return PHASE_FAILED;
                if (container->spec->kind != CONTAINER_REGULAR)
                        continue;

                any_alive = any_alive || run_is_alive(run) || (run->state != RUN_NONE && !run->has_status);
                all_started = all_started && run->state != RUN_NONE &&
                              (!run_is_starting(run) || container->previous.state != RUN_NONE);
                all_finished = all_finished && run->state == RUN_EXITED && run->has_status &&
                               !container_wants_start(pod, container);
                all_succeeded = all_succeeded && container_succeeded(container);
        }

        if (all_finished || (pod->terminating && !any_alive))
                return all_succeeded ? PHASE_SUCCEEDED : PHASE_FAILED;
        /* Going on would need a new sandbox, where containers that must run once would run again. */
        if (any_run && !any_alive && pod->sandbox.state != RUN_RUNNING && !pod_can_restart(pod->spec))
                return PHASE_FAILED;
        return all_started && !pod_pending_init_container(pod) ? PHASE_RUNNING : PHASE_PENDING;
}

bool pod_is_terminal(const PodState *pod) {
        return pod_phase(pod) >= PHASE_SUCCEEDED;
}

bool pod_has_stopped(const PodState *pod) {
        if (pod->has_node_state && (pod->stale || pod->busy) && !pod->sandbox_stopped)
                return false;
        FOREACH_ITEM(container, pod->containers)
                if (container->activity != CONTAINER_IDLE || run_is_alive(&container->current))
                        return false;
        return pod->sandbox.state == RUN_NONE || pod->sandbox_stopped;
}

uint32_t pod_next_sandbox_attempt(const PodState *pod) {
        return pod->sandbox.state == RUN_NONE ? 0 : pod->sandbox.attempt + 1;
}

void pod_leave_sandbox(PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                container->current.in_old_sandbox = container->previous.in_old_sandbox = true;

        /* A grace period that was spent on the sandbox before must not count against a later deletion. */
        if (!pod->deleted && !pod->terminating && pod->stop_reason == POD_STOP_NONE)
                pod->stop_deadline = 0;
        pod->sandbox_stopped = false;
}

void pod_state_add_sandbox(PodState *pod, char *id, usec_t now) {
        uint32_t attempt = pod_next_sandbox_attempt(pod);

        pod_leave_sandbox(pod);
        run_done(&pod->sandbox);
        pod->sandbox = (Run){ .id = id, .state = RUN_RUNNING, .attempt = attempt };
        if (attempt == 0)
                return;

        /* A new listing finds the older sandboxes, which may be garbage now. */
        pod->stale = true;
        if (now - pod->sandbox_restart.until > BACKOFF_RESET_USEC)
                pod->sandbox_restart.delay = 0;
        backoff_extend(&pod->sandbox_restart, now, BACKOFF_FIRST_USEC, BACKOFF_LIMIT_USEC);
}

void container_clear_waiting(ContainerState *container) {
        if (container->waiting_reason)
                container->failure = (Backoff){};
        container->waiting_reason = NULL;
        free(TAKE_PTR(container->waiting_message));
}

void container_record_exit(ContainerState *container, usec_t now, usec_t now_realtime) {
        const Run *run = &container->current;

        /* A run is stopped for a new image once that image is there, so any failed pull is over. */
        if (run->stop_reason == STOP_CHANGED)
                container_clear_waiting(container);

        /* The back-off from trying to stop this run must not delay the next one. */
        if (!container->waiting_reason)
                container->failure = (Backoff){};
        if (run->stop_reason == STOP_CHANGED || run->stop_reason == STOP_RESIZED ||
            (run->started > 0 && run->finished - run->started > BACKOFF_RESET_USEC))
                container->restart.delay = 0;

        /* Only the container that caused RestartAllContainers waits. The others keep their delays for their
         * own next exits. */
        if (run->stop_reason == STOP_RESTART_ALL)
                return;

        /* The delay counts from the exit, and stays within its length if the clock was set since. */
        container->restart.until = now + container->restart.delay -
                                   CLAMP(now_realtime - run->finished, 0, container->restart.delay);
}

void container_add_run(PodState *pod, ContainerState *container, char *id, uint32_t attempt) {
        if (container_has_run_in_sandbox(container))
                extend_restart_delay(container);

        if (container->current.state != RUN_NONE) {
                pod_state_discard(pod, &container->previous, /* is_sandbox= */ false);
                container->previous = container->current;
        }
        container->current = (Run){
                .id = id,
                .state = RUN_CREATED,
                .attempt = attempt,
                .has_status = true,
                .refresh.until = USEC_INFINITY,
        };
        container->has_image = false;
}

void run_mark_missing(Run *run, usec_t now_realtime) {
        if (run->state != RUN_EXITED || !run->has_status) {
                run->exit_code = STATUS_UNKNOWN_EXIT_CODE;
                run->finished = now_realtime;
                (void) text_replace(&run->reason, REASON_STATUS_UNKNOWN);
                (void) text_replace(&run->message, MESSAGE_STATUS_UNKNOWN);
        }
        run->state = RUN_EXITED;
        run->has_status = true;
        run->refresh.until = USEC_INFINITY;
}

static void restore_reported_run(Run *run, const ReportedRun *reported, usec_t now_realtime) {
        if (run->state != RUN_NONE) {
                if (!run->health_known && run->attempt == reported->attempt) {
                        run->passed_startup = reported->has_started;
                        run->passes_readiness = reported->is_ready;
                }
                return;
        }

        run->attempt = reported->attempt;
        run->started = reported->started;
        run_mark_missing(run, now_realtime);
        if (!reported->exit_code.set)
                return;

        run->exit_code = (int) reported->exit_code.value;
        run->finished = reported->finished;
        (void) text_replace(&run->reason, run->exit_code == 0 ? "Completed" : "Error");
        free(TAKE_PTR(run->message));
}

void pod_state_restore_reported(PodState *pod, const ReportedRuns *runs, usec_t now_realtime) {
        FOREACH_ITEM(container, pod->containers)
                FOREACH_ITEM(reported, *runs)
                        if (streq(reported->name, container->spec->name))
                                restore_reported_run(&container->current, reported, now_realtime);
}
