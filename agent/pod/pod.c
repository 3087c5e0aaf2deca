/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/pod.h"

#include "base/text.h"
#include "cluster/assignment-checkpoint.h"
#include "pod-state/container-gc.h"
#include "pod-state/last-runs.h"
#include "pod-state/plan.h"
#include "pod/devices.h"
#include "pod/prober.h"
#include "pod/status.h"
#include "pod/steps.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

void pod_wake(Pod *pod) {
        timer_set(&pod->timer, 0);
}

void pod_step_done(Pod *pod) {
        pod->state.busy = false;
        pod_wake(pod);
}

void pod_note_failure(const Pod *pod, const Container *container, char **last, const char *format,
                      va_list arguments) {
        _cleanup_free_ char *before = *last;

        *last = text_vprintf(format, arguments);
        if (!streq(before, *last))
                pod_log(pod, container, LOG_WARNING, "%s", strempty(*last));
}

void pod_step_failed(Pod *pod, const char *format, ...) {
        va_list arguments;

        va_start(arguments, format);
        pod_note_failure(pod, NULL, &pod->problem, format, arguments);
        va_end(arguments);

        /* A call that failed may still have taken effect. */
        pod->state.stale = true;
        backoff_extend(&pod->state.retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        pod_step_done(pod);
}

void pod_step_failed_with_event(Pod *pod, const char *reason, const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);

        pod_event(pod, NULL, EVENT_WARNING, reason, "%s", strempty(message));
        pod_step_failed(pod, "%s", strempty(message));
}

void pod_removal_done(Pod *pod, bool *exists, const Error *error) {
        if (error)
                pod_step_failed(pod, "%s", error->message);
        else {
                *exists = false;
                pod->state.files_ready = false;
                pod_step_done(pod);
        }
}

void pod_retry_now(Pod *pod) {
        pod->state.retry = (Backoff){};
        FOREACH_ITEM(container, pod->state.containers)
                container->failure = (Backoff){};
        if (pod->pending_edit)
                pod_retry_now(pod->pending_edit);
        pod_wake(pod);
}

void pod_resync(Pod *pod) {
        pod->state.stale = true;
        pod_retry_now(pod);
}

void pod_reconfigure(Pod *pod) {
        pod->state.cgroup_ready = false;
        pod_point_at_spec(pod);
        pod_wake(pod);
}

static void take_pod_step(Pod *pod, PodStep *step) {
        int r;

        pod->state.busy = true;
        r = step(pod);
        if (r < 0)
                pod_step_failed(pod, "%s", strerror(-r));
}

static void take_container_step(Container *container, ContainerStep *step) {
        int r = step(container);

        if (r < 0) {
                container_step_failed(container, "CreateContainerError", "%s", strerror(-r));
                /* Refreshing does not wait for that back-off, but everything waits for this. */
                container->pod->state.stale = true;
                container->pod->state.retry.until = clock_monotonic() + RETRY_FIRST_USEC;
        } else
                container_step_done(container);
}

static void take_step(Pod *pod, const Step *step) {
        static PodStep *const pod_steps[ACTION_COUNT] = {
                [ACTION_OBSERVE] = step_observe,
                [ACTION_SAVE_RECORD] = step_save_record,
                [ACTION_PREPARE_FILES] = step_prepare_files,
                [ACTION_CHECK_HOST_PATHS] = step_check_host_paths,
                [ACTION_APPLY_CGROUP] = step_apply_cgroup,
                [ACTION_WRITE_CONTENT] = step_write_content,
                [ACTION_RUN_SANDBOX] = step_run_sandbox,
                [ACTION_REFRESH_SANDBOX] = step_refresh_sandbox,
                [ACTION_STOP_SANDBOX] = step_stop_sandbox,
                [ACTION_REMOVE_GARBAGE] = step_remove_garbage,
                [ACTION_UNMOUNT_VOLUMES] = step_unmount_volumes,
                [ACTION_REMOVE_CGROUP] = step_remove_cgroup,
                [ACTION_REMOVE_VOLUMES] = step_remove_volumes,
                [ACTION_REMOVE_FILES] = step_remove_files,
                [ACTION_SAVE_RUNS] = step_save_runs,
                [ACTION_REMOVE_LOGS] = step_remove_logs,
                [ACTION_TRIM] = step_trim,
                [ACTION_TAKE_SPEC] = step_take_spec,
                [ACTION_ADVANCE_RESIZE] = step_advance_resize,
        };
        static ContainerStep *const container_steps[ACTION_COUNT] = {
                [ACTION_ADD_VOLUMES] = step_add_volumes,
                [ACTION_FETCH_IMAGE] = step_fetch_image,
                [ACTION_CREATE_CONTAINER] = step_create_container,
                [ACTION_START_CONTAINER] = step_start_container,
                [ACTION_REFRESH_CONTAINER] = step_refresh_container,
                [ACTION_STOP_CONTAINER] = step_stop_container,
                [ACTION_POST_START] = step_post_start,
                [ACTION_PRE_STOP] = step_pre_stop,
                [ACTION_BEGIN_CONTAINER_STOP] = step_begin_container_stop,
                [ACTION_RESIZE_CONTAINER] = step_resize_container,
        };

        if (pod_steps[step->action])
                take_pod_step(pod, pod_steps[step->action]);
        else if (container_steps[step->action])
                take_container_step(pod->containers.items[step->container], container_steps[step->action]);
        else if (step->action == ACTION_AWAIT_DEVICES)
                pod->state.devices = DEVICES_AWAITED;
        else if (step->action == ACTION_RELEASE_DEVICES)
                pod->state.devices = DEVICES_RELEASING;
        else if (step->action == ACTION_BEGIN_STOPPING)
                pod_start_grace_period(pod);
        else if (step->action == ACTION_EXPIRE)
                pod_expire(pod);
        else if (step->action == ACTION_DISCARD)
                pod->state.discarding = pod->state.stale = true;
        else if (step->action == ACTION_RESTART_POD) {
                pod->state.container_gc = CONTAINER_GC_NONE;
                pod_restart(pod);
        } else {
                assert(step->action == ACTION_FORGET);
                pod->gone = true;
        }
}

static PlanInputs plan_inputs(const Pod *pod) {
        const OptionalInt *deadline = &pod->record.spec->deadline_seconds;
        const PodContext *context = pod->context;
        usec_t now = clock_monotonic(), age = MAX(clock_realtime() - pod->record.start_time, 0);

        return (PlanInputs){
                .now = now,
                .must_queue = pod->permit.state != PERMIT_HELD,
                .active_until = { deadline->set && !pod->is_queued,
                                  now - age + deadline->value * USEC_PER_SEC },
                .runtime_ready = context->runtime->ready && context->runtime_was_listed && !context->leaving,
                .tree_ready = context->tree->ready,
                .cgroup_misplaced = pod->state.has_cgroup && context->tree->ready &&
                                    cgroup_path_driver(&pod->record.cgroup) != context->tree->driver,
                .manifest_is_newer = pod->state.has_cgroup && context->tree->ready && pod->restarts_sandbox,
                .pressure_until = pod->eviction ? pod_context_pressure_until(
                                                          context, signal_pressure(pod->eviction->signal))
                                                : 0,
        };
}

static bool has_started_a_container(const PodState *state) {
        FOREACH_ITEM(container, state->containers)
                if (container->spec->kind == CONTAINER_REGULAR && container->current.started_here)
                        return true;
        return false;
}

static void note_progress(Pod *pod, const Step *waiting) {
        PodState *state = &pod->state;
        const ClusterLink *cluster = pod->context->cluster;
        Phase phase = pod_phase(state);
        bool stopped = (state->deleted || pod_is_terminal(state)) && pod_has_stopped(state);
        bool is_first_sight = pod->unseen && pod->observed && pod_status_is_known(pod);

        if (is_first_sight)
                pod->unseen = false;

        /* At rest with no retry pending: whatever failed before has since worked. */
        if (!state->busy && !state->stale && state->retry.until <= clock_monotonic() &&
            !waiting->wants_turn &&
            (waiting->until == USEC_INFINITY || pod_condition_holds(pod, CONDITION_CONTAINERS_READY))) {
                state->retry = (Backoff){};
                free(TAKE_PTR(pod->problem));
        }

        for (Condition condition = 0; condition < CONDITION_COUNT; condition++)
                if (pod_condition_holds(pod, condition) != pod->conditions[condition].holds ||
                    pod->conditions[condition].since == 0) {
                        pod->conditions[condition].holds = pod_condition_holds(pod, condition);
                        pod->conditions[condition].since = clock_realtime();
                }

        if (is_first_sight || phase != pod->reported_phase || stopped != pod->reported_stopped || pod->gone)
                pod->context->on_change(pod->context->userdata);
        if ((is_first_sight || phase != pod->reported_phase) && !pod->unseen &&
            state->stop_reason == POD_STOP_NONE && !state->deleted && !state->terminating)
                pod_log(pod, NULL, LOG_INFO, "The pod is %s.", phase_names[phase]);
        if (pod->awaits_first_start && phase != PHASE_PENDING && state->stop_reason == POD_STOP_NONE &&
            !state->deleted && has_started_a_container(state)) {
                pod_metrics_add_start(&pod->context->metrics, state->spec->runtime_class_name,
                                      MAX(clock_realtime() - pod->record.start_time, 0));
                pod->awaits_first_start = false;
        }
        if (stopped && pod->context->on_stopped)
                pod->context->on_stopped(pod->context->stopped_userdata);
        pod->reported_phase = phase;
        pod->reported_stopped = stopped;

        pod->changed = true;
        if (cluster)
                cluster->on_pods_change(cluster->userdata);
}

/* A pod keeps its place from one step to the next, so that it is done sooner than if all took turns. It
 * gives it up for whatever takes long without work for the runtime: a pull, a hook, a grace period, a
 * plugin. */
static bool keeps_place(const Pod *pod) {
        FOREACH_CONTAINER(container, pod) {
                const ContainerState *state = container->state;

                if ((state->busy && !container->awaits_plugin &&
                     !(state->current.stop_announced && run_is_alive(&state->current))) ||
                    (state->fetching && container->pull_began == 0))
                        return true;
        }
        return pod->state.busy;
}

static void advance(void *userdata) {
        Pod *pod = userdata;
        ConcurrencyLimit *starts = &pod->context->starts;
        Step step = { .until = USEC_INFINITY };
        usec_t devices_due;

        if (pod->observed && pod->assignment && !pod->recalled) {
                pod_state_restore_reported(&pod->state, &pod->assignment->runs, clock_realtime());
                pod->recalled = true;
        }

        while (!pod->gone) {
                PlanInputs inputs = plan_inputs(pod);

                step = pod_plan(&pod->state, &inputs);
                if (step.wants_turn && concurrency_limit_acquire(starts, &pod->permit))
                        continue;
                if (step.action == ACTION_WAIT)
                        break;
                concurrency_limit_renew(starts, &pod->permit);
                take_step(pod, &step);
        }
        if (!step.wants_turn && (pod->permit.state == PERMIT_WAITING || !keeps_place(pod)))
                concurrency_limit_release(starts, &pod->permit);

        FOREACH_CONTAINER(container, pod) {
                if (container->hook && container->state->current.state != RUN_RUNNING)
                        container_cancel_hook(container);
                if (container->state->fetching && pod_is_terminal(&pod->state))
                        container_cancel_fetch(container);
                container_sync_probes(container);
        }

        devices_due = pod_tend_devices(pod);
        timer_set(&pod->timer, pod->gone ? USEC_INFINITY : MIN(step.until, devices_due));
        if (pod->pending_edit)
                pod_wake(pod->pending_edit);
        if (pod->state.is_pending_edit)
                pod->context->on_change(pod->context->userdata);
        else
                note_progress(pod, &step);
}

static void on_turn(void *userdata) {
        pod_wake(userdata);
}

Permit pod_permit(const Pod *pod, TimerHandler on_admitted, void *userdata) {
        const PodSpec *spec = pod->record.spec;

        return (Permit){
                .priority = !spec->priority.set && pod->context->cluster && pod_is_critical(spec)
                                    ? INT32_MAX
                                    : spec->priority.value,
                .since = pod->record.start_time,
                .on_admitted = on_admitted,
                .userdata = userdata,
        };
}

void pod_context_event(const PodContext *context, const Event *event) {
        event_log_add(context->events, event, clock_realtime());
        if (context->cluster)
                context->cluster->on_event(context->cluster->userdata, event);
}

IpPair pod_context_host_ips(const PodContext *context) {
        return (IpPair){ context->config->node_ip ?: node_address_get(context->address),
                         context->config->second_node_ip };
}

usec_t pod_context_pressure_until(const PodContext *context, Pressure pressure) {
        usec_t last = context->last_pressure[pressure];

        return last == 0 || last == USEC_INFINITY ? last
                                                  : last + context->config->eviction.pressure_transition;
}

bool pod_context_has_pressure(const PodContext *context, Pressure pressure) {
        return pod_context_pressure_until(context, pressure) > clock_monotonic();
}

bool pod_is_of_other_node(const Pod *pod) {
        const PodContext *context = pod->context;
        const PodSpec *spec = pod->record.spec;

        return spec->assigned &&
               (!context->cluster || (spec->node_name && !streq(spec->node_name, context->node_name)) ||
                cluster_ids_differ(&pod->record.cluster, &context->cluster->id));
}

IpPair pod_ips(const Pod *pod) {
        IpPair host = pod_context_host_ips(pod->context);

        if (pod->record.spec->host_network)
                return host;
        if (pod->ips[1] && ip_is_v6(pod->ips[1]) == ip_is_v6(strempty(host.primary)))
                return (IpPair){ pod->ips[1], pod->ips[0] };
        return (IpPair){ pod->ips[0], pod->ips[1] };
}

Pod *pod_free(Pod *pod) {
        if (!pod)
                return NULL;

        pod_free(pod->pending_edit);
        assignment_checkpoint_free(pod->note);
        FOREACH_CONTAINER(container, pod)
                container_free(container);
        concurrency_limit_release(&pod->context->starts, &pod->permit);
        work_free(pod->work);
        file_job_free(pod->file_job);
        volume_job_free(pod->volume_job);
        content_job_free(pod->content_job);
        grpc_call_cancel(pod->call);
        runtime_list_cancel(pod->list_call);
        pod_cancel_device_fetch(pod);
        cgroup_job_cancel(pod->cgroup_job);
        sd_event_source_disable_unref(pod->exit_watch);
        evictor_unwatch(pod->context->evictor, pod->watched);
        timer_done(&pod->timer);
        if (pod->assignment)
                pod->assignment->pod = NULL;

        free(pod->containers.items);
        pod_state_done(&pod->state);
        pod_record_done(&pod->record);
        pod_spec_unref(pod->next_spec);
        pod_spec_unref(pod->considered);
        free(pod->pending_resize.message);
        free(pod->resize_problem);
        free(pod->ips[0]);
        free(pod->ips[1]);
        free(pod->network_namespace);
        free(pod->problem);
        free(pod->content_problem);
        free(pod->device_problem);
        free(pod->refusal);
        free(pod->refusal_reason);
        free(pod->wait_reason);
        free(pod->wait_message);
        free(pod->refused_edit);
        free(pod->eviction);
        free(pod);
        return NULL;
}
DEFINE_CLEANUP(Pod *, pod_free)

static Pod *pod_from_record(PodContext *context, PodRecord *record) {
        _cleanup_(pod_freep) Pod *pod = malloc(sizeof(Pod));
        const PodSpec *spec = record->spec;

        if (!pod)
                return NULL;
        *pod = (Pod){
                .context = context,
                .record = *record,
        };
        *record = (PodRecord){};
        if (pod_state_init(&pod->state, spec) < 0 || pod_add_containers(pod, spec) < 0 ||
            timer_init(&pod->timer, context->event, advance, pod) < 0)
                return NULL;

        pod_point_at_spec(pod);
        pod->permit = pod_permit(pod, on_turn, pod);
        pod_wake(pod);
        return TAKE_PTR(pod);
}

Pod *pod_new(PodContext *context, PodSpec *spec) {
        _cleanup_(pod_record_done) PodRecord record = {};
        Pod *pod = pod_record_init(&record, spec, context->config) < 0 ? NULL
                                                                       : pod_from_record(context, &record);

        if (pod)
                pod->awaits_first_start = true;
        return pod;
}

Pod *pod_adopt(PodContext *context, PodRecord *record) {
        Pod *pod = pod_from_record(context, record);
        Eviction eviction;

        if (!pod)
                return NULL;

        /* It was admitted once, and a stricter release is no reason to stop it. */
        pod->state.stop_reason = pod->record.preempted_at > 0   ? POD_STOP_PREEMPTED
                                 : pod->record.shut_down_at > 0 ? POD_STOP_SHUT_DOWN
                                 : pod->record.expired          ? POD_STOP_EXPIRED
                                 : pod->record.evicted          ? POD_STOP_EVICTED
                                                                : POD_STOP_NONE;
        pod->state.resize = pod->record.resize_floor.known ? RESIZE_CONTAINERS : RESIZE_NONE;
        pod->state.has_node_state = pod->state.has_volumes = pod->state.has_memory_volumes = true;
        pod->state.has_cgroup = !isempty(pod->record.cgroup.text);
        pod->unseen = pod->owes_readmission = true;
        if (pod_asks_for_devices(pod->record.spec) ||
            devices_are_held_by(context->devices, pod_metadata(pod)->uid))
                pod->state.devices = DEVICES_INHERITED;
        if (pod->record.lacked_handler)
                pod_refuse(pod, REASON_REFUSED, "the runtime lacked the pod's handler");

        if (pod->record.spec->assigned)
                assignment_checkpoint_load(pod);
        pod->state.held = pod->record.spec->assigned && !pod->note;

        last_runs_restore(&pod->state, pod->record.last_runs);
        pod_restore_eviction_backoff(pod);
        if (eviction_checkpoint_load(pod_metadata(pod)->uid, &eviction) >= 0) {
                pod_take_eviction(pod, &eviction);
                if (signal_pressure(eviction.signal) == PRESSURE_DISK)
                        (void) pod_state_request_gc(&pod->state, clock_monotonic());
        }
        /* Eviction does not wait for the runtime. The cgroup is missing after a reboot, and then made anew.
         */
        if (pod->state.has_cgroup)
                (void) pod_watch_memory(pod);
        return pod;
}
