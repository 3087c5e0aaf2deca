/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/container.h"

#include "pod-state/resize.h"

void container_step_done(Container *container) {
        ContainerState *state = container->state;

        if (!container->call || state->activity != CONTAINER_STOPPING)
                state->activity = container->call || container->work ? CONTAINER_BUSY : CONTAINER_IDLE;
        state->fetching = container->fetch.call || container->fetch.permit.state == PERMIT_WAITING ||
                          provider_lookup_is_running(container->fetch.providers) ||
                          pull_verifier_is_running(container->fetch.verifier);
        if (!state->fetching)
                container_cancel_fetch(container);
        pod_wake(container->pod);
}

void container_cancel_fetch(Container *container) {
        container->fetch.call = grpc_call_cancel(container->fetch.call);
        concurrency_limit_release(&container->pod->context->pulls, &container->fetch.permit);
        container->fetch.pull_began = 0;
        container->fetch.deadline = pull_deadline_free(container->fetch.deadline);
        container->fetch.providers = provider_lookup_free(container->fetch.providers);
        container->fetch.verifier = pull_verifier_free(container->fetch.verifier);
        free(TAKE_PTR(container->fetch.failure));
        container->state->fetching = false;
}

int pod_add_containers(Pod *pod, const PodSpec *spec) {
        size_t before = pod->containers.count, count = spec->all_containers.count;
        int r = pod_state_reserve(&pod->state, count);

        /* pod_state_reserve() may have reallocated the ContainerStates. */
        for (size_t i = 0; i < before; i++)
                pod->containers.items[i]->state = &pod->state.containers.items[i];

        for (size_t i = before; r >= 0 && i < count; i++) {
                Container *container = malloc(sizeof(Container));

                if (container && ARRAY_PUSH(pod->containers, container))
                        *container = (Container){ .pod = pod, .state = &pod->state.containers.items[i] };
                else {
                        free(container);
                        r = -ENOMEM;
                }
        }
        while (r < 0 && pod->containers.count > before)
                free(pod->containers.items[--pod->containers.count]);
        return r;
}

void pod_apply_spec(Pod *pod) {
        const TopologyPolicies *policies = &pod->node->config->topology.policies;
        const PodSpec *spec = pod->record.spec;

        pod_state_set_spec(&pod->state, spec);
        FOREACH_ITEM(container, pod->state.containers) {
                if (container_exclusive_cpus(spec, container->spec, policies) > 0 ||
                    container_has_pinned_memory(spec, container->spec, policies))
                        container->needs_allocation = true;
                container->resources = container_resources_from_spec(spec, container->spec,
                                                                     pod->node->config, pod->node->machine);
        }
}
