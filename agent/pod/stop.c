/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/stop.h"

#include "pod-state/container-gc.h"
#include "pod-state/health-checkpoint.h"
#include "pod/events.h"

/* As with the kubelet, a preStop hook gets this long even when a deletion is forced. */
#define GRACE_SECONDS_MIN 1

/* Cancels each StopContainer that waits out a longer grace period. The planner repeats the call. */
static void cancel_stops(Pod *pod) {
        FOREACH_CONTAINER(container, pod)
                if (container->call && run_is_alive(&container->state->current)) {
                        container->call = grpc_call_cancel(container->call);
                        container_step_done(container);
                }
}

static void set_stop_deadline(Pod *pod, int64_t grace_seconds) {
        usec_t deadline = clock_monotonic() + grace_seconds * USEC_PER_SEC;

        if (pod->state.stop_deadline != 0 && pod->state.stop_deadline <= deadline)
                return;

        cancel_stops(pod);
        pod->state.stop_deadline = deadline;
        pod_wake(pod);
}

void pod_start_grace_period(Pod *pod) {
        if (pod->state.stop_deadline == 0)
                set_stop_deadline(pod, MAX(pod->record.spec->grace_seconds, GRACE_SECONDS_MIN));
}

/* For a pod that will start nothing more. */
static void begin_terminating(Pod *pod) {
        FOREACH_CONTAINER(container, pod)
                container_cancel_fetch(container);
        free(TAKE_PTR(pod->problem));
        free(TAKE_PTR(pod->volumes.content_problem));
        pod_start_grace_period(pod);
        pod_retry_now(pod);
}

static void set_deleted_at(Pod *pod) {
        if (pod->stop.deleted_at > 0)
                return;
        if (pod->state.has_node_state)
                pod_log_event(pod, LOG_INFO, "Deleting", "Stopping and removing the pod.");
        pod->stop.deleted_at = clock_realtime();
}

void pod_delete(Pod *pod) {
        if (pod->state.deleted)
                return;

        set_deleted_at(pod);
        pod->state.deleted = true;
        begin_terminating(pod);
}

void pod_terminate(Pod *pod, OptionalInt deletion_grace_seconds) {
        if (deletion_grace_seconds.set) {
                set_deleted_at(pod);
                set_stop_deadline(pod, MAX(deletion_grace_seconds.value, GRACE_SECONDS_MIN));
        }
        if (pod->state.terminating)
                return;

        pod->state.terminating = true;
        begin_terminating(pod);
}

void pod_refuse(Pod *pod, const char *reason, const char *message) {
        pod_log_event(pod, LOG_WARNING, "Refused", message);
        pod_event(pod, NULL, EVENT_WARNING, reason, "%s", message);
        (void) text_replace(&pod->stop.refusal, message);
        (void) text_replace(&pod->stop.refusal_reason, reason);
        pod->state.stop_reason = POD_STOP_REFUSED;
        begin_terminating(pod);
}

void pod_preempt(Pod *pod, const Metadata *preemptor) {
        bool in_cluster = pod->node->cluster;
        _cleanup_free_ char *message =
                text_printf("Preempted to make room for %spod %s/%s.", in_cluster ? "critical " : "",
                            preemptor->namespace, preemptor->name);

        pod_log_event(pod, LOG_WARNING, "Preempted", message);
        pod_event(pod, NULL, EVENT_WARNING, "Preempting", "%s",
                  in_cluster ? MESSAGE_PREEMPTED : strempty(message));
        /* An evicted static pod still counts against the node, and so can be preempted too. */
        eviction_checkpoint_remove(pod_metadata(pod)->uid);
        free(TAKE_PTR(pod->stop.eviction));
        pod->state.resumes = pod->record.evicted = false;
        pod->state.stop_reason = POD_STOP_PREEMPTED;
        pod->record.preempted_at = clock_realtime();
        pod->state.record_stale = pod_has_record(pod);
        begin_terminating(pod);
}

void pod_resume(Pod *pod) {
        pod->state.resumes = true;
        pod_wake(pod);
}

void pod_expire(Pod *pod) {
        pod_log_event(pod, LOG_INFO, "DeadlineExceeded", MESSAGE_EXPIRED ".");
        pod_event(pod, NULL, EVENT_NORMAL, "DeadlineExceeded", MESSAGE_EXPIRED);
        pod->state.stop_reason = POD_STOP_EXPIRED;
        pod->record.expired = true;
        pod->state.record_stale = pod->state.cgroup != SETUP_ABSENT;
        begin_terminating(pod);
}

void pod_shut_down(Pod *pod, int64_t grace_seconds) {
        set_stop_deadline(pod, MAX(grace_seconds, GRACE_SECONDS_MIN));
        pod->state.resumes = false;
        if (!pod->state.deleted && !pod_is_terminal(&pod->state)) {
                pod_log_event(pod, LOG_INFO, "ShutDown", MESSAGE_SHUT_DOWN);
                pod->state.stop_reason = POD_STOP_SHUT_DOWN;
                pod->record.shut_down_at = clock_realtime();
                pod->state.record_stale = pod->state.cgroup != SETUP_ABSENT;
        }
        begin_terminating(pod);
}

static void extend_eviction_backoff(Pod *pod, const Eviction *eviction) {
        Backoff *backoff = &pod->state.eviction_backoff;
        usec_t now = clock_monotonic();

        /* A pod that ran for a good while since its last eviction starts the back-off afresh. */
        if (now - backoff->until > 2 * BACKOFF_LIMIT_USEC + pod->node->config->eviction.pressure_transition)
                backoff->delay = 0;
        backoff_extend(backoff, now, BACKOFF_FIRST_USEC, BACKOFF_LIMIT_USEC);

        pod->record.evicted = true;
        pod->record.evicted_at = eviction->time;
        pod->record.eviction_backoff = backoff->delay;
        pod->state.record_stale = pod->state.record_stale || pod->state.cgroup != SETUP_ABSENT;
}

static void stop_for_eviction(Pod *pod, const Eviction *eviction) {
        PodState *state = &pod->state;

        pod->stop.eviction = malloc(sizeof(Eviction));
        if (pod->stop.eviction)
                *pod->stop.eviction = *eviction;

        if (!pod->record.spec->assigned && pod->record.evicted_at != eviction->time)
                extend_eviction_backoff(pod, eviction);
        state->evicted_for_disk =
                signal_pressure(eviction->signal) == PRESSURE_DISK && !eviction->on_separate_image_fs;
        state->stop_reason = POD_STOP_EVICTED;
        set_stop_deadline(pod,
                          MIN(DIV_ROUND_UP(eviction->grace, USEC_PER_SEC), pod->record.spec->grace_seconds));
        begin_terminating(pod);
        if (signal_pressure(eviction->signal) == PRESSURE_DISK)
                (void) pod_state_request_gc(state, clock_monotonic());
}

void pod_restore_eviction(Pod *pod) {
        const PodRecord *record = &pod->record;
        Eviction eviction;

        if (record->evicted_at > 0) {
                usec_t age = MAX(clock_realtime() - record->evicted_at, 0);

                pod->state.eviction_backoff =
                        (Backoff){ record->eviction_backoff,
                                   clock_monotonic() - age + record->eviction_backoff };
        }
        if (eviction_checkpoint_load(pod_metadata(pod)->uid, &eviction) >= 0)
                stop_for_eviction(pod, &eviction);
}

static void report_eviction(const Pod *pod, const Eviction *eviction, json_t *annotations) {
        _cleanup_free_ char *message = text_printf("Evicted. %s", eviction->message);

        pod->context->metrics.evictions[eviction->signal]++;
        pod_log_event(pod, LOG_WARNING, "Evicted", message);
        node_event(pod->node, &(Event){
                                      .pod = pod_metadata(pod),
                                      .type = EVENT_WARNING,
                                      .reason = "Evicted",
                                      .message = eviction->message,
                                      .annotations = annotations,
                              });
}

bool pod_evict(Pod *pod, const Eviction *eviction, json_t *annotations) {
        _cleanup_json_ json_t *taken = annotations;

        if (pod->state.stop_reason == POD_STOP_EVICTED ||
            (pod->watched && !evictor_take_eviction(pod->context->evictor, pod->watched, eviction))) {
                pod_check_eviction(pod); /* the pod was evicted for memory a moment ago */
                return false;
        }

        (void) eviction_checkpoint_save(pod_metadata(pod)->uid, eviction);
        report_eviction(pod, eviction, annotations);
        stop_for_eviction(pod, eviction);
        return true;
}

void pod_shorten_eviction_grace(Pod *pod, usec_t grace) {
        if (!pod->stop.eviction || pod->state.cgroup == SETUP_ABSENT ||
            pod->state.stop_deadline <= clock_monotonic() + grace)
                return;

        pod_log(pod, NULL, LOG_INFO, "Cutting the grace period short, because a hard threshold is met.");
        pod->stop.eviction->grace = MAX(clock_realtime() - pod->stop.eviction->time, 0) + grace;
        (void) eviction_checkpoint_save(pod_metadata(pod)->uid, pod->stop.eviction);
        if (pod->watched)
                evictor_shorten_grace(pod->context->evictor, pod->watched, grace);
        set_stop_deadline(pod, grace / USEC_PER_SEC);
        pod_retry_now(pod);
}

void pod_check_eviction(Pod *pod) {
        Eviction eviction;

        if (!pod->watched || pod->state.stop_reason == POD_STOP_EVICTED ||
            !evictor_was_evicted(pod->context->evictor, pod->watched, &eviction))
                return;

        /* Do not mark a finished pod as evicted, because an evicted static pod would run again. */
        if (pod_is_terminal(&pod->state)) {
                eviction_checkpoint_remove(pod_metadata(pod)->uid);
                return;
        }

        _cleanup_json_ json_t *annotations =
                json_pack("{s:s, s:s, s:s}", "starved_resource", RESOURCE_MEMORY, "offending_pod",
                          pod_metadata(pod)->name, "offending_pod_usage",
                          quantity_format(quantity_from_bytes(eviction.usage)).text);

        report_eviction(pod, &eviction, annotations);
        stop_for_eviction(pod, &eviction);
}

/* Each container's last run stays as its previous one, so that its status and its log can be seen. */
static void reset_runs(Pod *pod) {
        run_done(&pod->state.sandbox);
        pod->sandbox.exit_watch = sd_event_source_disable_unref(pod->sandbox.exit_watch);

        FOREACH_CONTAINER(container, pod) {
                ContainerState *state = container->state;
                bool has_ended = state->current.state == RUN_EXITED;
                Run last = has_ended ? state->current : state->previous;

                container->exit_watch = sd_event_source_disable_unref(container->exit_watch);
                container->call = grpc_call_cancel(container->call);
                run_done(has_ended ? &state->previous : &state->current);
                container->cpuset.call = grpc_call_cancel(container->cpuset.call);
                free(TAKE_PTR(last.id));
                last.in_old_sandbox = true;
                free(state->waiting_message);
                json_decref(state->volume_images);
                *state = (ContainerState){ .spec = state->spec,
                                           .resources = state->resources,
                                           .needs_allocation = state->needs_allocation,
                                           .previous = last };
        }
}

void pod_restart(Pod *pod) {
        pod_log_event(pod, LOG_INFO, "Revived",
                      pod->state.stop_reason == POD_STOP_EVICTED
                              ? "The pressure has cleared; starting the evicted pod again."
                              : "The pod has its place again; starting it.");
        reset_runs(pod);
        eviction_checkpoint_remove(pod_metadata(pod)->uid);
        free(TAKE_PTR(pod->stop.eviction));
        pod->state.stop_reason = POD_STOP_NONE;
        pod->state.container_gc = CONTAINER_GC_NONE;
        pod->state.discarding = pod->state.resumes = pod->state.evicted_for_disk = false;
        setup_invalidate(&pod->state.volumes.setup);
        pod->state.stop_deadline = 0;
        pod->record.evicted = false;
        pod->record.preempted_at = pod->record.shut_down_at = 0;
        pod->record.start_time = clock_realtime();
}

void pod_restart_all_containers(Pod *pod) {
        pod_log(pod, NULL, LOG_INFO, "Restarting all containers, as the restartPolicyRules of one ask.");
        pod_state_restart_all(&pod->state);
        cancel_stops(pod);
        health_checkpoint_save(&pod->state);
}
