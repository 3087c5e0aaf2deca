/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/pod.h"

#include "base/text.h"
#include "pod/plan.h"
#include "pod/shedding.h"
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

/* A failure that repeats is logged once. */
static _printf_(4, 0) void note_failure(const Pod *pod, const Container *container, char **last,
                                        const char *format, va_list arguments) {
        _cleanup_free_ char *before = *last;

        *last = text_vprintf(format, arguments);
        if (!streq(before, *last))
                pod_log(pod, container, LOG_WARNING, "%s", strempty(*last));
}

void pod_step_failed(Pod *pod, const char *format, ...) {
        va_list arguments;

        va_start(arguments, format);
        note_failure(pod, NULL, &pod->problem, format, arguments);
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

void container_step_done(Container *container) {
        container->state->busy = container->call || container->work;
        container->state->fetching = container->image_call;
        pod_wake(container->pod);
}

void container_step_failed(Container *container, const char *reason, const char *format, ...) {
        ContainerState *state = container->state;
        va_list arguments;

        va_start(arguments, format);
        note_failure(container->pod, container, &state->waiting_message, format, arguments);
        va_end(arguments);

        pod_event(container->pod, container, EVENT_WARNING, "Failed", "Error: %s",
                  strempty(state->waiting_message));
        state->waiting_reason = reason;
        state->has_image = false;
        backoff_extend(&state->failure, clock_monotonic(), BACKOFF_FIRST_USEC, BACKOFF_LIMIT_USEC);
        container_step_done(container);
}

void pod_retry_now(Pod *pod) {
        pod->state.retry = (Backoff){};
        FOREACH_ITEM(container, pod->state.containers)
                container->failure = (Backoff){};
        pod_wake(pod);
}

void pod_resync(Pod *pod) {
        pod->state.stale = true;
        pod_retry_now(pod);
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
                [ACTION_APPLY_CGROUP] = step_apply_cgroup,
                [ACTION_WRITE_CONTENT] = step_write_content,
                [ACTION_RUN_SANDBOX] = step_run_sandbox,
                [ACTION_REFRESH_SANDBOX] = step_refresh_sandbox,
                [ACTION_STOP_SANDBOX] = step_stop_sandbox,
                [ACTION_REMOVE_LEFTOVER] = step_remove_leftover,
                [ACTION_UNMOUNT_VOLUMES] = step_unmount_volumes,
                [ACTION_REMOVE_CGROUP] = step_remove_cgroup,
                [ACTION_REMOVE_VOLUMES] = step_remove_volumes,
                [ACTION_REMOVE_FILES] = step_remove_files,
                [ACTION_SAVE_RUNS] = step_save_runs,
                [ACTION_REMOVE_LOGS] = step_remove_logs,
                [ACTION_TRIM] = step_trim,
        };
        static ContainerStep *const container_steps[ACTION_COUNT] = {
                [ACTION_FETCH_IMAGE] = step_fetch_image,
                [ACTION_CREATE_CONTAINER] = step_create_container,
                [ACTION_START_CONTAINER] = step_start_container,
                [ACTION_REFRESH_CONTAINER] = step_refresh_container,
                [ACTION_STOP_CONTAINER] = step_stop_container,
        };

        if (pod_steps[step->action])
                take_pod_step(pod, pod_steps[step->action]);
        else if (container_steps[step->action])
                take_container_step(&pod->containers.items[step->container], container_steps[step->action]);
        else if (step->action == ACTION_BEGIN_STOPPING)
                pod_start_grace_period(pod);
        else if (step->action == ACTION_DISCARD)
                pod->state.discarding = pod->state.stale = true;
        else if (step->action == ACTION_REVIVE) {
                pod->state.shedding = SHEDDING_NONE;
                pod_revive(pod);
        } else {
                assert(step->action == ACTION_FORGET);
                pod->gone = true;
        }
}

static Surroundings look_around(const Pod *pod) {
        const PodContext *context = pod->context;

        return (Surroundings){
                .now = clock_monotonic(),
                .runtime_ready = context->runtime->ready && context->runtime_surveyed && !context->leaving,
                .tree_ready = context->tree->ready,
                .cgroup_misplaced = pod->state.has_cgroup && context->tree->ready &&
                                    cgroup_path_driver(&pod->record.cgroup) != context->tree->driver,
                .pressure_until = pod->eviction ? pod_context_pressure_until(
                                                          context, signal_pressure(pod->eviction->signal))
                                                : 0,
        };
}

static void note_progress(Pod *pod, const Step *waiting) {
        PodState *state = &pod->state;
        const ClusterLink *cluster = pod->context->cluster;
        Phase phase = pod_phase(state);
        bool stopped = pod_is_over(state) && pod_has_stopped(state);

        /* At rest with no retry pending: whatever failed before has since worked. */
        if (!state->busy && !state->stale && state->retry.until <= clock_monotonic() &&
            waiting->until == USEC_INFINITY) {
                state->retry = (Backoff){};
                free(TAKE_PTR(pod->problem));
        }

        for (Condition condition = 0; condition < CONDITION_COUNT; condition++)
                if (pod_condition_holds(state, condition) != pod->conditions[condition].holds ||
                    pod->conditions[condition].since == 0) {
                        pod->conditions[condition].holds = pod_condition_holds(state, condition);
                        pod->conditions[condition].since = clock_realtime();
                }

        if (phase != pod->reported_phase || stopped != pod->reported_stopped || pod->gone)
                pod->context->on_change(pod->context->userdata);
        if (phase != pod->reported_phase && state->verdict == VERDICT_NONE && !state->deleted &&
            !state->terminating)
                pod_log(pod, NULL, LOG_INFO, "The pod is %s.", phase_names[phase]);
        pod->reported_phase = phase;
        pod->reported_stopped = stopped;

        pod->changed = true;
        if (cluster)
                cluster->on_pods_change(cluster->userdata);
}

static void advance(void *userdata) {
        Pod *pod = userdata;
        Step step = { .until = USEC_INFINITY };

        if (pod->observed && pod->assignment && !pod->recalled) {
                pod_state_recall(&pod->state, &pod->assignment->runs, clock_realtime());
                pod->recalled = true;
        }

        while (!pod->gone) {
                Surroundings world = look_around(pod);

                step = pod_plan(&pod->state, &world);
                if (step.action == ACTION_WAIT)
                        break;
                take_step(pod, &step);
        }

        timer_set(&pod->timer, pod->gone ? USEC_INFINITY : step.until);
        note_progress(pod, &step);
}

const char *pod_context_host_ip(const PodContext *context) {
        return context->config->node_ip ?: node_address_get(context->address);
}

usec_t pod_context_pressure_until(const PodContext *context, Pressure pressure) {
        usec_t last = context->last_pressure[pressure];

        return last == 0 || last == USEC_INFINITY ? last
                                                  : last + context->config->eviction.pressure_transition;
}

bool pod_context_has_pressure(const PodContext *context, Pressure pressure) {
        return pod_context_pressure_until(context, pressure) > clock_monotonic();
}

const char *pod_ip(const Pod *pod) {
        return pod->record.spec->host_network ? pod_context_host_ip(pod->context) : pod->ip;
}

Pod *pod_free(Pod *pod) {
        if (!pod)
                return NULL;

        FOREACH_ITEM(container, pod->containers) {
                work_free(container->work);
                grpc_call_cancel(container->call);
                grpc_call_cancel(container->image_call);
                sd_event_source_disable_unref(container->exit_watch);
                image_facts_done(&container->image);
                free(container->hosts);
        }
        work_free(pod->work);
        file_job_free(pod->file_job);
        volume_job_free(pod->volume_job);
        content_job_free(pod->content_job);
        grpc_call_cancel(pod->call);
        survey_free(pod->survey);
        cgroup_job_cancel(pod->cgroup_job);
        sd_event_source_disable_unref(pod->exit_watch);
        evictor_unwatch(pod->context->evictor, pod->watched);
        timer_done(&pod->timer);
        if (pod->assignment)
                pod->assignment->pod = NULL;

        free(pod->containers.items);
        pod_state_done(&pod->state);
        pod_record_done(&pod->record);
        free(pod->ip);
        free(pod->problem);
        free(pod->content_problem);
        free(pod->refusal);
        free(pod->refusal_reason);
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
                .containers.items = calloc(spec->containers.count + 1, sizeof(Container)),
        };
        *record = (PodRecord){};
        if (!pod->containers.items || pod_state_init(&pod->state, spec) < 0 ||
            timer_init(&pod->timer, context->event, advance, pod) < 0)
                return NULL;

        FOREACH_ITEM(state, pod->state.containers)
                pod->containers.items[pod->containers.count++] = (Container){ .pod = pod, .state = state };
        pod_wake(pod);
        return TAKE_PTR(pod);
}

Pod *pod_new(PodContext *context, PodSpec *spec) {
        _cleanup_(pod_record_done) PodRecord record = {};

        return pod_record_init(&record, spec, context->config) < 0 ? NULL
                                                                   : pod_from_record(context, &record);
}

Pod *pod_adopt(PodContext *context, PodRecord *record) {
        Pod *pod = pod_from_record(context, record);
        Eviction eviction;

        if (!pod)
                return NULL;

        /* It was admitted once, and a stricter release is no reason to stop it. */
        pod->state.verdict = pod->record.preempted_at > 0 ? VERDICT_PREEMPTED : VERDICT_NONE;
        pod->state.engaged = pod->state.has_volumes = pod->state.has_memory_volumes = true;
        pod->state.has_cgroup = !isempty(pod->record.cgroup.text);
        pod->state.held = pod->record.spec->assigned;
        pod->unseen = true;

        last_runs_restore(&pod->state, pod->record.last_runs);
        if (eviction_note_load(pod_metadata(pod)->uid, &eviction) >= 0) {
                pod_take_eviction(pod, &eviction);
                if (signal_pressure(eviction.signal) == PRESSURE_DISK)
                        (void) pod_state_shed(&pod->state, clock_monotonic());
        }
        /* Eviction does not wait for the runtime. The cgroup is missing after a reboot, and then made anew.
         */
        if (pod->state.has_cgroup)
                (void) pod_watch_memory(pod);
        return pod;
}
