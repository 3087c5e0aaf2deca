/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's containers as objects: making, freeing, and ending their steps. */
#include "pod-state/resize.h"
#include "pod/prober.h"
#include "pod/steps.h"

void container_step_done(Container *container) {
        container->state->busy = container->call || container->work;
        container->state->stopping = container->state->stopping && container->call;
        container->state->fetching = container->image_call || container->pull_permit.state == PERMIT_WAITING;
        if (!container->state->fetching) {
                container->pull_began = 0;
                container->pull_deadline = pull_deadline_free(container->pull_deadline);
                concurrency_limit_release(&container->pod->context->pulls, &container->pull_permit);
        }
        pod_wake(container->pod);
}

void container_step_failed(Container *container, const char *reason, const char *format, ...) {
        ContainerState *state = container->state;
        va_list arguments;

        va_start(arguments, format);
        pod_note_failure(container->pod, container, &state->waiting_message, format, arguments);
        va_end(arguments);

        pod_event(container->pod, container, EVENT_WARNING, "Failed", "Error: %s",
                  strempty(state->waiting_message));
        state->waiting_reason = reason;
        state->has_image = false;
        backoff_extend(&state->failure, clock_monotonic(), BACKOFF_FIRST_USEC, BACKOFF_LIMIT_USEC);
        container_step_done(container);
}

void container_cancel_fetch(Container *container) {
        container->image_call = grpc_call_cancel(container->image_call);
        concurrency_limit_release(&container->pod->context->pulls, &container->pull_permit);
        container->pull_began = 0;
        container->pull_deadline = pull_deadline_free(container->pull_deadline);
        container->state->fetching = false;
}

void container_free(Container *container) {
        work_free(container->work);
        grpc_call_cancel(container->call);
        container_cancel_fetch(container);
        check_cancel(container->hook);
        container_free_probes(container);
        sd_event_source_disable_unref(container->exit_watch);
        image_facts_done(&container->image);
        create_job_free(container->create_job);
        termination_message_job_done(&container->termination_message);
        free(container->start_oom);
        free(container);
}

int pod_add_containers(Pod *pod, const PodSpec *spec) {
        size_t before = pod->containers.count, count = spec->all_containers.count;
        int r = pod_state_reserve(&pod->state, count);

        /* The states may have moved. */
        for (size_t i = 0; i < before; i++)
                pod->containers.items[i]->state = &pod->state.containers.items[i];

        while (r >= 0 && pod->containers.count < count) {
                Container *container = malloc(sizeof(Container));

                if (container)
                        *container =
                                (Container){ .pod = pod,
                                             .state = &pod->state.containers.items[pod->containers.count] };
                if (!container || !ARRAY_PUSH(pod->containers, container)) {
                        free(container);
                        r = -ENOMEM;
                }
        }
        while (r < 0 && pod->containers.count > before)
                free(pod->containers.items[--pod->containers.count]);
        return r;
}

void pod_point_at_spec(Pod *pod) {
        const PodSpec *spec = pod->record.spec;

        pod_state_set_spec(&pod->state, spec);
        FOREACH_ITEM(container, pod->state.containers)
                container->resources = container_resources_from_spec(
                        spec, container->spec, pod->context->config, pod->context->machine);
}
