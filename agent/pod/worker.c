/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/worker.h"

#include "pod-state/last-runs.h"
#include "pod-state/plan.h"
#include "pod/allocation.h"
#include "pod/cpusets.h"
#include "pod/csi-volumes.h"
#include "pod/prober.h"
#include "pod/status.h"
#include "pod/steps.h"

#define RETRY_USEC USEC_PER_SEC

void pod_reconfigure(Pod *pod) {
        setup_invalidate(&pod->state.cgroup);
        pod_apply_spec(pod);
        pod_wake(pod);
}

static void run_pod_step(Pod *pod, PodStep *step) {
        int r;

        pod->state.busy = true;
        r = step(pod);
        if (r < 0)
                pod_step_failed(pod, "%s", strerror(-r));
}

static void run_container_step(Container *container, ContainerStep *step) {
        int r = step(container);

        if (r < 0) {
                container_step_failed(container, "CreateContainerError", "%s", strerror(-r));
                /* A refresh ignores the container's back-off, so the whole pod backs off too. */
                container->pod->state.stale = true;
                container->pod->state.retry.until = clock_monotonic() + RETRY_USEC;
        } else
                container_step_done(container);
}

static void run_step(Pod *pod, const Step *step) {
        static PodStep *const pod_steps[ACTION_COUNT] = {
                [ACTION_OBSERVE] = step_observe,
                [ACTION_SAVE_RECORD] = step_save_record,
                [ACTION_PREPARE_FILES] = step_prepare_files,
                [ACTION_CHECK_HOST_PATHS] = step_check_host_paths,
                [ACTION_APPLY_CGROUP] = step_apply_cgroup,
                [ACTION_WRITE_CONTENT] = step_write_content,
                [ACTION_WRITE_HOSTS] = step_write_hosts,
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
                [ACTION_UPDATE_SPEC] = step_update_spec,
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
                run_pod_step(pod, pod_steps[step->action]);
        else if (container_steps[step->action])
                run_container_step(pod->containers.items[step->container], container_steps[step->action]);
        else if (step->action == ACTION_AWAIT_ALLOCATION)
                pod->state.allocation = ALLOCATION_AWAITED;
        else if (step->action == ACTION_RELEASE_ALLOCATION)
                pod->state.allocation = ALLOCATION_RELEASING;
        else if (step->action == ACTION_RELEASE_CSI_VOLUMES) {
                pod->state.volumes.csi = CSI_VOLUMES_RELEASING;
                (void) pod_sync_csi_volumes(pod);
        } else if (step->action == ACTION_BEGIN_STOPPING)
                pod_start_grace_period(pod);
        else if (step->action == ACTION_RESTART_ALL)
                pod_restart_all_containers(pod);
        else if (step->action == ACTION_EXPIRE)
                pod_expire(pod);
        else if (step->action == ACTION_DISCARD)
                pod->state.discarding = pod->state.stale = true;
        else if (step->action == ACTION_RESTART_POD)
                pod_restart(pod);
        else {
                assert(step->action == ACTION_FORGET);
                pod->state.removed = true;
        }
}

static PlanInputs plan_inputs(const Pod *pod) {
        const OptionalInt *deadline = &pod->record.spec->deadline_seconds;
        const PodContext *context = pod->context;
        bool has_cgroup = pod->state.cgroup != SETUP_ABSENT && context->tree->ready;
        const Eviction *eviction = pod->stop.eviction;
        usec_t now = clock_monotonic(), age = MAX(clock_realtime() - pod->record.start_time, 0);

        return (PlanInputs){
                .now = now,
                .lacks_permit = pod->permit.state != PERMIT_HELD,
                .active_until = { deadline->set && !pod_source_status(pod).is_unscheduled,
                                  now - age + deadline->value * USEC_PER_SEC },
                .runtime_ready = context->runtime->ready && pod->node->pods_listed && !pod->node->exiting,
                .tree_ready = context->tree->ready,
                .is_outside_tree =
                        has_cgroup && !cgroup_is_in_tree(&pod->record.cgroup, context->tree->driver),
                .manifest_is_newer = has_cgroup && pod->state.sandbox_outdated,
                .pressure_until =
                        eviction ? node_pressure_until(pod->node, signal_pressure(eviction->signal)) : 0,
        };
}

static bool has_started_a_container(const PodState *state) {
        FOREACH_ITEM(container, state->containers)
                if (container->spec->kind == CONTAINER_REGULAR && container->current.started_by_us)
                        return true;
        return false;
}

/* Compares the pod's status with that after the last plan, and reports the changes. */
static void report_changes(Pod *pod, const Step *waiting) {
        PodState *state = &pod->state;
        const PodHandlers *handlers = &pod->context->handlers;
        Phase phase = pod_phase(state);
        bool stopped = (state->deleted || pod_is_terminal(state)) && pod_has_stopped(state);
        bool became_known = pod->state.status_unknown && pod->state.observed && pod_status_is_known(pod);

        if (became_known)
                pod->state.status_unknown = false;

        /* The pod is at rest with no retry pending, so whatever failed before has since worked. */
        if (!state->busy && !state->stale && state->retry.until <= clock_monotonic() &&
            !waiting->needs_permit &&
            (waiting->until == USEC_INFINITY || pod_condition_holds(pod, CONDITION_CONTAINERS_READY))) {
                state->retry = (Backoff){};
                free(TAKE_PTR(pod->problem));
        }

        for (Condition condition = 0; condition < CONDITION_COUNT; condition++) {
                bool holds = pod_condition_holds(pod, condition);

                if (holds != pod->last.conditions[condition].holds ||
                    pod->last.conditions[condition].since == 0)
                        pod->last.conditions[condition].since = clock_realtime();
                pod->last.conditions[condition].holds = holds;
        }

        if (became_known || phase != pod->last.phase || stopped != pod->last.stopped || pod->state.removed)
                handlers->on_usage_change(handlers->userdata);
        if ((became_known || phase != pod->last.phase) && !pod->state.status_unknown &&
            state->stop_reason == POD_STOP_NONE && !state->deleted && !state->terminating)
                pod_log(pod, NULL, LOG_INFO, "The pod is %s.", phase_names[phase]);
        if (pod->last.awaits_first_start && phase != PHASE_PENDING && state->stop_reason == POD_STOP_NONE &&
            !state->deleted && has_started_a_container(state)) {
                pod_metrics_add_start(&pod->context->metrics, state->spec->runtime_class_name,
                                      MAX(clock_realtime() - pod->record.start_time, 0));
                pod->last.awaits_first_start = false;
        }

        pod->last.phase = phase;
        pod->last.stopped = stopped;

        pod->view.version = ++pod->context->last_version;
        handlers->on_status_change(handlers->userdata);
}

/* A pod keeps its permit from one step to the next, so that it is done sooner than if all pods took turns.
 * It releases the permit for whatever takes long without loading the runtime: a pull, a hook, a grace period
 * or a plugin. */
static bool keeps_permit(const Pod *pod) {
        FOREACH_CONTAINER(container, pod) {
                const ContainerState *state = container->state;

                if ((state->activity != CONTAINER_IDLE && !container->awaits_plugin &&
                     !(state->current.stop_began && run_is_alive(&state->current))) ||
                    (state->fetching && container->fetch.pull_began == 0))
                        return true;
        }
        return pod->state.busy;
}

/* Times each unbroken series of steps. What keeps_permit() leaves out is not the node's work, and a long
 * pull or grace period must not look like a slow node. */
static void time_work(Pod *pod) {
        PodLastStatus *last = &pod->last;
        bool is_working = keeps_permit(pod);

        if (is_working && last->work_began == 0) {
                last->work_began = clock_monotonic();
                last->work_operation = pod_is_terminating(&pod->state) ? WORKER_KILL
                                       : last->awaits_first_start      ? WORKER_CREATE
                                                                       : WORKER_SYNC;
        } else if (!is_working && last->work_began > 0) {
                histogram_add(&pod->context->metrics.work[last->work_operation], operation_bounds,
                              clock_monotonic() - last->work_began);
                last->work_began = 0;
        }
}

/* The pod's loop: takes steps until the planner says to wait. */
static void sync_pod(void *userdata) {
        Pod *pod = userdata;
        ConcurrencyLimit *starts = &pod->context->starts;
        Step step = { .until = USEC_INFINITY };
        const ApiPodStatus *api = pod_source_status(pod).api;
        usec_t due;

        if (pod->state.observed && api && !pod->last.has_reported_runs) {
                pod_state_restore_reported(&pod->state, &api->runs, clock_realtime());
                pod->last.has_reported_runs = true;
        }

        due = pod_sync_csi_volumes(pod);
        due = usec_earlier(due, pod_sync_cpusets(pod));
        while (!pod->state.removed) {
                PlanInputs inputs = plan_inputs(pod);

                step = pod_plan(&pod->state, &inputs);
                if (step.needs_permit && concurrency_limit_acquire(starts, &pod->permit))
                        continue;
                if (step.action == ACTION_WAIT)
                        break;
                concurrency_limit_renew(starts, &pod->permit);
                run_step(pod, &step);
        }
        if (!step.needs_permit && (pod->permit.state == PERMIT_WAITING || !keeps_permit(pod)))
                concurrency_limit_release(starts, &pod->permit);

        FOREACH_CONTAINER(container, pod) {
                if (container->hook && container->state->current.state != RUN_RUNNING)
                        container_cancel_hook(container);
                if (container->state->fetching && pod_is_terminal(&pod->state))
                        container_cancel_fetch(container);
                container_sync_probes(container);
        }

        time_work(pod);
        due = usec_earlier(due, pod_sync_allocation(pod));
        timer_set(&pod->timer, pod->state.removed ? USEC_INFINITY : MIN(step.until, due));
        if (pod->source->on_planned)
                pod->source->on_planned(pod);
        if (!pod->state.is_pending_edit)
                report_changes(pod, &step);
}

static void on_permit(void *userdata) {
        pod_wake(userdata);
}

static void container_free(Container *container) {
        work_free(container->work);
        grpc_call_cancel(container->call);
        grpc_call_cancel(container->cpuset.call);
        container_cancel_fetch(container);
        handler_call_cancel(container->hook);
        container_free_probes(container);
        sd_event_source_disable_unref(container->exit_watch);
        free(container->image.id);
        free(container->image.user_name);
        json_decref(container->image.of_volumes);
        create_job_free(container->create_job);
        termination_message_job_done(&container->termination_message);
        free(container->start_oom);
        free(container);
}

Pod *pod_free(Pod *pod) {
        if (!pod)
                return NULL;

        FOREACH_CONTAINER(container, pod)
                container_free(container);
        concurrency_limit_release(&pod->context->starts, &pod->permit);
        work_free(pod->calls.work);
        free(pod->calls.files.record);
        free(pod->calls.hosts);
        volume_job_free(pod->volumes.job);
        content_job_free(pod->volumes.content_job);
        grpc_call_cancel(pod->calls.runtime);
        runtime_list_cancel(pod->calls.list);
        pod_cancel_claim_fetch(pod);
        cgroup_job_cancel(pod->calls.cgroup);
        sd_event_source_disable_unref(pod->sandbox.exit_watch);
        evictor_unwatch(pod->context->evictor, pod->watched);
        timer_done(&pod->timer);
        /* Detach only now, because cancelling a claim fetch above calls the source. */
        if (pod->source)
                pod->source->detach(pod);

        free(pod->containers.items);
        pod_state_done(&pod->state);
        pod_record_done(&pod->record);
        pod_spec_unref(pod->next_spec);
        free(pod->resize_problem);
        free(pod->problem);
        free(pod->volumes.content_problem);
        free(pod->volumes.csi_problem);
        free(pod->allocation.problem);
        free(pod->stop.refusal);
        free(pod->stop.refusal_reason);
        free(pod->stop.eviction);
        return mfree(pod);
}
DEFINE_CLEANUP(Pod *, pod_free)

static Pod *pod_from_record(PodContext *context, PodRecord *record) {
        _cleanup_(pod_freep) Pod *pod = malloc(sizeof(Pod));
        const PodSpec *spec = record->spec;

        if (!pod)
                return NULL;
        *pod = (Pod){
                .view = { .record = &pod->record, .state = &pod->state },
                .node = context->node,
                .context = context,
                .record = *record,
        };
        *record = (PodRecord){};
        if (pod_state_init(&pod->state, spec) < 0 || pod_add_containers(pod, spec) < 0 ||
            timer_init(&pod->timer, context->node->event, sync_pod, pod) < 0)
                return NULL;

        pod_apply_spec(pod);
        pod->permit = pod_permit(pod, on_permit, pod);
        pod_wake(pod);
        return TAKE_PTR(pod);
}

Pod *pod_new(PodContext *context, PodSpec *spec) {
        _cleanup_(pod_record_done) PodRecord record = {};
        int r = pod_record_init(&record, spec, context->node->config);
        Pod *pod = r < 0 ? NULL : pod_from_record(context, &record);

        if (pod)
                pod->last.awaits_first_start = true;
        return pod;
}

Pod *pod_adopt(PodContext *context, PodRecord *record) {
        Pod *pod = pod_from_record(context, record);

        if (!pod)
                return NULL;

        /* Ignore the spec's refusal: a pod that an older keelet admitted keeps running after an upgrade. */
        pod->state.stop_reason = pod->record.preempted_at > 0   ? POD_STOP_PREEMPTED
                                 : pod->record.shut_down_at > 0 ? POD_STOP_SHUT_DOWN
                                 : pod->record.expired          ? POD_STOP_EXPIRED
                                 : pod->record.evicted          ? POD_STOP_EVICTED
                                                                : POD_STOP_NONE;
        pod->state.resize = pod->record.resize_floor.known ? RESIZE_CONTAINERS : RESIZE_NONE;
        pod->state.has_node_state = pod->state.status_unknown = true;
        pod->state.volumes = (PodVolumeState){ SETUP_PARTIAL, .has_tmpfs = true };
        pod->state.cgroup = isempty(pod->record.cgroup.text) ? SETUP_ABSENT : SETUP_PARTIAL;
        if (pod_needs_allocation(&pod->state) ||
            resource_manager_has_pod(context->resources, pod_metadata(pod)->uid))
                pod->state.allocation = ALLOCATION_INHERITED;
        if (csi_manager_has_pod(context->csi, pod_metadata(pod)->uid))
                pod->state.volumes.csi = CSI_VOLUMES_HELD;
        if (pod->record.lacked_handler)
                pod_refuse(pod, REASON_REFUSED, "the runtime lacked the pod's handler");

        last_runs_restore(&pod->state, pod->record.last_runs);
        pod_restore_eviction(pod);

        /* Eviction must not wait for the runtime. After a reboot the cgroup is missing, and a later step
         * creates it. */
        if (pod->state.cgroup != SETUP_ABSENT)
                (void) pod_watch_memory(pod);
        return pod;
}
