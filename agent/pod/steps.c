/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/steps.h"
#include "admission/support.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

void pod_step_done(Pod *pod) {
        pod->state.busy = false;
        pod_wake(pod);
}

/* Replaces *last with the message, which it takes over. Logs the message unless it is the same as before. */
static void set_problem(const Pod *pod, const Container *container, char **last, char *message) {
        if (!streq(*last, message))
                pod_log(pod, container, LOG_WARNING, "%s", strempty(message));
        free(*last);
        *last = message;
}

void pod_step_failed(Pod *pod, const char *format, ...) {
        set_problem(pod, NULL, &pod->problem, FORMAT_ARGUMENTS(format));

        /* A call that failed may still have taken effect. */
        pod->state.stale = true;
        backoff_extend(&pod->state.retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        pod_step_done(pod);
}

void pod_step_end(Pod *pod, const Error *error) {
        if (error)
                pod_step_failed(pod, "%s", error->message);
        else
                pod_step_done(pod);
}

void pod_step_failed_with_event(Pod *pod, const char *reason, const char *format, ...) {
        _cleanup_free_ char *message = FORMAT_ARGUMENTS(format);

        pod_event(pod, NULL, EVENT_WARNING, reason, "%s", strempty(message));
        pod_step_failed(pod, "%s", strempty(message));
}

void container_step_failed(Container *container, const char *reason, const char *format, ...) {
        ContainerState *state = container->state;

        set_problem(container->pod, container, &state->waiting_message, FORMAT_ARGUMENTS(format));

        container_event(container, EVENT_WARNING, "Failed", "Error: %s", strempty(state->waiting_message));
        state->waiting_reason = reason;
        state->has_image = false;
        backoff_extend(&state->failure, clock_monotonic(), BACKOFF_FIRST_USEC, BACKOFF_LIMIT_USEC);
        container_step_done(container);
}

const char *pod_runtime_problem(const Pod *pod) {
        const PodSpec *spec = pod->record.spec;
        const RuntimeFeatures features = runtime_features(pod->context->runtime, spec->runtime_handler);

        /* Without a range, the pod would run with the host's users. */
        if (pod_has_user_namespace(spec) && pod->record.host_ids.count == 0)
                return "the pod has no range of ids for its user namespace";
        return pod_find_runtime_problem(spec, &features).message;
}
