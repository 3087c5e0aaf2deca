/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container's hooks, and the steps that stop it. */
#include "api/pod/restart-rules.h"
#include "pod-state/health-checkpoint.h"
#include "pod-state/plan.h"
#include "pod/redaction.h"
#include "pod/steps.h"

#define RETRY_USEC USEC_PER_SEC

static void retry_later(Container *container) {
        backoff_extend(&container->state->failure, clock_monotonic(), RETRY_USEC, 10 * RETRY_USEC);
}

static int start_hook(Container *container, const Handler *handler, HandlerCallback on_done) {
        const HandlerRequest request = {
                .handler = handler,
                .is_hook = true,
                .container_id = container->state->current.id,
                .pod_ip = pod_ips(&container->pod->state, container->pod->node).primary,
                .timeout = USEC_INFINITY,
        };

        return handler_call_start(container->pod->context->runner, &request, on_done, container,
                                  &container->hook);
}

void container_cancel_hook(Container *container) {
        Run *run = &container->state->current;

        container->hook = handler_call_cancel(container->hook);
        if (hook_is_pending(run->post_start))
                run->post_start = HOOK_FAILED;
        if (run->pre_stop == HOOK_RUNNING)
                run->pre_stop = HOOK_FAILED;
}

/* A command's output may hold secrets, so it goes neither into the event nor into the log. */
static HookState finish_hook(const Container *container, const char *name, const Handler *handler,
                             HandlerResult outcome, const char *text) {
        bool is_output = handler->type == HANDLER_EXEC && outcome == HANDLER_FAILURE;
        _cleanup_free_ char *redacted = NULL;

        if (outcome == HANDLER_SUCCESS || outcome == HANDLER_WARNING)
                return HOOK_DONE;

        redacted = pod_redact(container->pod, text);
        container_log(container, LOG_WARNING, "The %s hook failed: %s", name,
                      is_output ? "its command did not exit with 0" : strempty(redacted));
        container_event(container, EVENT_WARNING, AT("Failed%sHook", name), "%sHook failed", name);
        return HOOK_FAILED;
}

static void on_post_start(void *userdata, HandlerResult outcome, const char *text) {
        Container *container = userdata;
        Run *run = &container->state->current;

        if (outcome == HANDLER_INTERRUPTED) {
                run->post_start = HOOK_DUE;
                retry_later(container);
                pod_wake(container->pod);
                return;
        }

        run->post_start =
                finish_hook(container, "PostStart", &container->state->spec->post_start, outcome, text);
        if (run->post_start == HOOK_FAILED)
                run_request_stop(run, STOP_POST_START);
        else
                health_checkpoint_save(&container->pod->state);
        pod_wake(container->pod);
}

int step_post_start(Container *container) {
        int r = start_hook(container, &container->state->spec->post_start, on_post_start);

        if (r >= 0)
                container->state->current.post_start = HOOK_RUNNING;
        return r;
}

/* Why a healthy container is stopped while its pod goes on. */
static const char *cause_in_runtime(const PodState *pod, const Run *run) {
        if (pod->sandbox.state != RUN_RUNNING)
                return "the runtime says that the pod's sandbox has ended";
        return run->state == RUN_UNKNOWN
                       ? "the runtime does not know its state"
                       : "the pod needs a new sandbox, for another cgroup driver or root, or a newer manifest";
}

static void report_stop(Container *container) {
        static const char *const causes[] = {
                [STOP_STARTUP] = "failed startup probe",
                [STOP_LIVENESS] = "failed liveness probe",
                [STOP_POST_START] = "failed its postStart hook",
                [STOP_CHANGED] = "definition changed",
                [STOP_RESIZED] = "resize requires restart",
                [STOP_RESTART_ALL] = "is stopped for RestartAllContainers",
        };
        const ContainerState *state = container->state;
        Run *run = &container->state->current;
        const Pod *pod = container->pod;
        const char *cause = causes[run->stop_reason];
        bool restarts = run->stop_reason >= STOP_CHANGED ||
                        container_restart_policy(pod->record.spec, state->spec) != RESTART_NEVER;

        if (run->stop_began)
                return;
        run->stop_began = true;
        if (!pod_is_terminating(&pod->state))
                health_checkpoint_save(&pod->state);
        if (cause || !pod_is_terminating(&pod->state))
                container_log(container, LOG_INFO, "Stopping: %s.",
                              cause ?: cause_in_runtime(&pod->state, run));
        if (cause)
                container_event(container, EVENT_NORMAL, "Killing", "Container %s %s%s", state->spec->name,
                                cause,
                                restarts && run->stop_reason != STOP_RESIZED ? ", will be restarted" : "");
        else
                container_event(container, EVENT_NORMAL, "Killing", "Stopping container %s",
                                state->spec->name);
}

int step_begin_container_stop(Container *container) {
        Run *run = &container->state->current;
        int64_t grace = run->probe_grace_seconds.set ? run->probe_grace_seconds.value
                                                     : container->pod->record.spec->grace_seconds;

        run_request_stop(run, container_is_outdated(container->state) && container->state->has_image
                                      ? STOP_CHANGED
                                      : STOP_RESIZED);
        run->stop_deadline =
                clock_monotonic() + (run->stop_reason == STOP_RESTART_ALL ? 0 : grace * USEC_PER_SEC);

        /* The back-off from failed pulls of the next image must not delay the stop. */
        container->state->failure.until = 0;
        return 0;
}

static void on_pre_stop(void *userdata, HandlerResult outcome, const char *text) {
        Container *container = userdata;

        container->state->current.pre_stop =
                finish_hook(container, "PreStop", &container->state->spec->pre_stop, outcome, text);
        pod_wake(container->pod);
}

int step_pre_stop(Container *container) {
        container_cancel_hook(container);
        report_stop(container);
        container->state->current.pre_stop =
                start_hook(container, &container->state->spec->pre_stop, on_pre_stop) < 0 ? HOOK_FAILED
                                                                                          : HOOK_RUNNING;
        return 0;
}

static void on_stopped(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;

        if (!cri_reply_is_done(reply))
                container_log(container, LOG_WARNING, "Cannot stop the container, trying again: %s",
                              reply->message);

        /* The next status decides whether the container has stopped. If it has not, the next try must not
         * follow at once. */
        container->state->current.refresh = (Backoff){};
        retry_later(container);
        container_step_done(container);
}

int step_stop_container(Container *container) {
        Cri__StopContainerRequest request = CRI__STOP_CONTAINER_REQUEST__INIT;
        Pod *pod = container->pod;

        if (container->state->current.pre_stop == HOOK_RUNNING)
                container->state->current.pre_stop =
                        finish_hook(container, "PreStop", &container->state->spec->pre_stop, HANDLER_ERROR,
                                    "it did not end within the grace period");
        container_cancel_hook(container);
        report_stop(container);

        container->state->activity = CONTAINER_STOPPING;
        request.container_id = container->state->current.id;
        request.timeout = container_stop_seconds(&pod->state, container->state, clock_monotonic());
        return grpc_call(pod_channel(pod), &cri_stop_container, &request,
                         pod_call_timeout(pod) + request.timeout * USEC_PER_SEC, on_stopped, container,
                         &container->call);
}
