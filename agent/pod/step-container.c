/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps in the life of one container. */
#include "base/text.h"
#include "pod/cri-config.h"
#include "pod/exit-watch.h"
#include "pod/logs.h"
#include "pod/name-files.h"
#include "pod/plan.h"
#include "pod/steps.h"

#define STOP_RETRY_USEC USEC_PER_SEC

static int call(Container *container, const GrpcMethod *method, const void *request, usec_t timeout,
                GrpcHandler handler) {
        return grpc_call(pod_channel(container->pod), method, request, timeout, handler, container,
                         &container->call);
}

static void on_created(void *userdata, const GrpcReply *reply) {
        const Cri__Id *response = reply->response;
        char *id = response ? strdup(response->id) : NULL;
        Container *container = userdata;
        Pod *pod = container->pod;
        int r;

        if (!id) {
                pod->state.stale = true;
                container_step_failed(container, "CreateContainerError", "cannot create the container: %s",
                                      response ? "out of memory" : reply->message);
                return;
        }

        container->exit_watch = sd_event_source_disable_unref(container->exit_watch);
        container_note_created(&pod->state, container->state, id, container->next_attempt);
        pod_event(pod, container, EVENT_NORMAL, "Created", "Created container: %s",
                  container->state->spec->name);

        r = logs_link(&pod->record, container->state->spec->name, container->next_attempt, id);
        if (r < 0)
                pod_log(pod, container, LOG_WARNING,
                        "Cannot link the log into " CONTAINER_LOGS_DIR ", where log shippers look: %s",
                        strerror(-r));
        container_step_done(container);
}

static int prepare_files(void *userdata, Error *error) {
        Container *container = userdata;
        const PodRecord *record = &container->pod->record;
        int r = container->hosts ? hosts_file_write(record, container->hosts, error) : 0;

        return r < 0 ? r
                     : logs_prepare(record, container->state->spec->name, &container->next_attempt, error);
}

static void on_files_prepared(void *userdata, int result, const Error *file_error) {
        Cri__CreateContainerRequest request = CRI__CREATE_CONTAINER_REQUEST__INIT;
        _cleanup_(arena_done) Arena arena = {};
        Container *container = userdata;
        const Pod *pod = container->pod;
        Error error;

        free(TAKE_PTR(container->hosts));
        /* It was ended meanwhile, and may have lost what it refers to. */
        if (pod->state.deleted || pod->state.terminating) {
                container_step_done(container);
                return;
        }
        if (result < 0) {
                container_step_failed(container, "CreateContainerError", "%s", file_error->message);
                return;
        }
        if (cri_container_config(&arena, container, &request.config, &error) < 0) {
                container_step_failed(container, "CreateContainerConfigError", "%s", error.message);
                return;
        }

        request.sandbox_id = pod->state.sandbox.id;
        request.sandbox_config = cri_sandbox_config(&arena, pod, pod->state.sandbox.attempt);
        if (!request.sandbox_config ||
            call(container, &cri_create_container, &request, CRI_TIMEOUT, on_created) < 0)
                container_step_failed(container, "CreateContainerError", "out of memory");
}

int step_create_container(Container *container) {
        const Run *current = &container->state->current;

        container->next_attempt = current->state == RUN_NONE ? 0 : current->attempt + 1;
        free(TAKE_PTR(container->hosts));
        if (container_has_managed_hosts(container->pod, container->state->spec) &&
            !(container->hosts = hosts_file_text(container->pod)))
                return -ENOMEM;
        return work_start(container->pod->context->event, prepare_files, on_files_prepared, container,
                          &container->work);
}

static void on_started(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;
        ContainerState *state = container->state;

        /* Either way the runtime has more to tell: the process to watch, or the exit status. */
        state->current.detailed = false;
        state->current.refresh = (Backoff){};

        if (!reply->response) {
                container_step_failed(container, "RunContainerError", "cannot start the container: %s",
                                      reply->message);
                return;
        }

        pod_log(container->pod, container, LOG_INFO, "Started.");
        pod_event(container->pod, container, EVENT_NORMAL, "Started", "Started container %s",
                  state->spec->name);
        container_note_running(state);
        container_step_done(container);
}

int step_start_container(Container *container) {
        Cri__Id request = CRI__ID__INIT;

        request.id = container->state->current.id;
        return call(container, &cri_start_container, &request, CRI_TIMEOUT, on_started);
}

static int on_exit_seen(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Container *container = userdata;

        run_refresh_soon(&container->state->current);
        pod_wake(container->pod);
        return 0;
}

static void take_status(Run *run, const Cri__ContainerStatus *status) {
        run->state = run_state_from_cri(status->state);
        run->detailed = true;
        run->refresh.until = USEC_INFINITY;
        run->started = status->started_at / 1000;
        run->finished = status->finished_at / 1000;
        run->exit_code = status->exit_code;
        (void) text_replace(&run->reason, isempty(status->reason) ? NULL : status->reason);
        (void) text_replace(&run->message, isempty(status->message) ? NULL : status->message);
        (void) text_replace(&run->image_id, status->image_ref);
}

static void name_oom_limit(Container *container) {
        static const char *const limits[CAUSE_MACHINE] = {
                [CAUSE_CONTAINER] = "the container's memory limit",
                [CAUSE_POD] = "the pod's memory limit",
                [CAUSE_TREE] = "the memory limit for all pods",
        };
        Run *run = &container->state->current;
        const Pod *pod = container->pod;
        OomKill kill;

        if (!streq(run->reason, "OOMKilled") || run->message || !pod->watched ||
            !evictor_last_oom_kill(pod->context->evictor, pod->watched, &kill))
                return;

        if (kill.cause == CAUSE_MACHINE)
                run->message = strdup("The kernel killed it because the machine ran out of memory.");
        else
                run->message = text_printf("The kernel killed it at %s%s%s.", limits[kill.cause],
                                           kill.limit_bytes > 0 ? " of " : "",
                                           kill.limit_bytes > 0 ? bytes_format(kill.limit_bytes).text : "");
}

static void note_exit(Container *container) {
        const Metadata *metadata = pod_metadata(container->pod);
        const PodState *pod = &container->pod->state;
        ContainerState *state = container->state;
        usec_t now = clock_monotonic();

        container->exit_watch = sd_event_source_disable_unref(container->exit_watch);
        container_note_exit(state, now, clock_realtime());
        name_oom_limit(container);
        pod_log(container->pod, container, LOG_INFO, "Exited with code %i (%s).%s%s",
                state->current.exit_code, state->current.reason ?: "no reason given",
                streq(state->current.reason, "OOMKilled") ? " " : "",
                streq(state->current.reason, "OOMKilled") ? strempty(state->current.message) : "");
        if (state->restart.until > now && !pod->deleted && !pod_is_over(pod) &&
            container_wants_start(pod, state))
                pod_event(container->pod, container, EVENT_WARNING, "BackOff",
                          "Back-off restarting failed container %s in pod %s_%s(%s)", state->spec->name,
                          metadata->name, metadata->namespace, metadata->uid);
}

static void on_status(void *userdata, const GrpcReply *reply) {
        const Cri__ContainerStatusResponse *response = reply->response;
        Container *container = userdata;
        Run *run = container->refreshing;
        bool is_current = run == &container->state->current;

        if (response && response->status)
                take_status(run, response->status);
        else if (reply->code == GRPC_NOT_FOUND)
                run_note_vanished(run, clock_realtime());
        else {
                run_refresh_soon(run);
                is_current = false;
        }

        if (is_current && response && run->state == RUN_RUNNING) {
                container_note_running(container->state);
                exit_watch_start(container->pod->context->event, run,
                                 cri_info_pid(response->info, response->n_info), on_exit_seen, container,
                                 &container->exit_watch);
        }
        if (is_current && run->state == RUN_EXITED)
                note_exit(container);
        container_step_done(container);
}

int step_refresh_container(Container *container) {
        Cri__StatusOfRequest request = CRI__STATUS_OF_REQUEST__INIT;
        ContainerState *state = container->state;
        Run *run = state->current.refresh.until <= clock_monotonic() ? &state->current : &state->previous;

        container->refreshing = run;
        request.id = run->id;
        request.verbose = run->state != RUN_EXITED; /* for the process id */
        return call(container, &cri_container_status, &request, CRI_TIMEOUT, on_status);
}

static void on_stopped(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;

        if (!cri_reply_is_done(reply))
                pod_log(container->pod, container, LOG_WARNING,
                        "Cannot stop the container, trying again: %s", reply->message);

        /* The status decides whether it has stopped. If it has not, the next try must not follow at once. */
        container->state->current.refresh = (Backoff){};
        backoff_extend(&container->state->failure, clock_monotonic(), STOP_RETRY_USEC, 10 * STOP_RETRY_USEC);
        container_step_done(container);
}

int step_stop_container(Container *container) {
        Cri__StopContainerRequest request = CRI__STOP_CONTAINER_REQUEST__INIT;

        pod_event(container->pod, container, EVENT_NORMAL, "Killing", "Stopping container %s",
                  container->state->spec->name);
        request.id = container->state->current.id;
        request.timeout = pod_stop_seconds(&container->pod->state, clock_monotonic());
        return call(container, &cri_stop_container, &request, CRI_TIMEOUT + request.timeout * USEC_PER_SEC,
                    on_stopped);
}
