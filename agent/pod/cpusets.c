/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/cpusets.h"

#include "pod/steps.h"
#include "resource/topology-manager.h"

#define RETRY_FIRST_USEC (250 * USEC_PER_MSEC)
#define RETRY_LIMIT_USEC (10 * USEC_PER_SEC)

static TopologyManager *manager_of(const Pod *pod) {
        return resource_manager_topology(pod->context->resources);
}

static uint32_t wanted_generation(const Container *container) {
        return topology_manager_cpuset_generation(manager_of(container->pod), container->pod->record.spec,
                                                  container->state->spec);
}

static bool is_outdated(const Container *container) {
        return container->state->current.cpuset_generation < wanted_generation(container);
}

static bool has_exclusive_cpus(const Container *container) {
        const Pod *pod = container->pod;

        return container_exclusive_cpus(pod->record.spec, container->state->spec,
                                        &pod->node->config->topology.policies) > 0;
}

void container_add_cpuset(Arena *arena, Container *container, Cri__LinuxContainerResources *resources) {
        ContainerCpuset cpuset = topology_manager_cpuset(
                manager_of(container->pod), arena, container->pod->record.spec, container->state->spec);

        container->cpuset.call = grpc_call_cancel(container->cpuset.call);
        container->cpuset.sent_generation = wanted_generation(container);
        resources->cpuset_cpus = protobuf_string(cpuset.cpus);
        resources->cpuset_mems = protobuf_string(cpuset.mems);
}

void container_cpuset_created(Container *container) {
        container->state->current.cpuset_generation = container->cpuset.sent_generation;
        container->cpuset.retry = (Backoff){};
        topology_manager_note_created(manager_of(container->pod), container->pod->record.spec,
                                      container->state->spec);
}

static void on_updated(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;
        Run *run = &container->state->current;

        if (reply->response) {
                run->cpuset_generation = container->cpuset.sent_generation;
                container->cpuset.retry = (Backoff){};
        } else {
                /* The first failure is mostly that of a container that has just exited. */
                if (container->cpuset.retry.delay == 2 * RETRY_FIRST_USEC)
                        container_log(container, LOG_WARNING,
                                      "Cannot change the container's cpuset, trying again: %s",
                                      reply->message);
                backoff_extend(&container->cpuset.retry, clock_monotonic(), RETRY_FIRST_USEC,
                               RETRY_LIMIT_USEC);
        }
        pod_wake(container->pod);
}

static void update(Container *container) {
        Cri__UpdateContainerResourcesRequest request = CRI__UPDATE_CONTAINER_RESOURCES_REQUEST__INIT;
        Cri__LinuxContainerResources resources = CRI__LINUX_CONTAINER_RESOURCES__INIT;
        _cleanup_(arena_done) Arena arena = {};
        const Pod *pod = container->pod;

        container_add_cpuset(&arena, container, &resources);
        container->cpuset.was_before_start = container->state->current.state == RUN_CREATED;
        request.container_id = container->state->current.id;
        request.linux = &resources;
        if (arena.exhausted ||
            grpc_call(pod_channel(pod), &cri_update_container, &request, pod_call_timeout(pod), on_updated,
                      container, &container->cpuset.call) < 0)
                on_updated(container, &(GrpcReply){ GRPC_INTERNAL, "out of memory" });
}

/* containerd loses an update that it gets while it is starting the container. */
static bool can_update(const Container *container) {
        const ContainerState *state = container->state;
        const Run *run = &state->current;

        if (container->cpuset.call || !container->pod->context->runtime->ready ||
            container->pod->node->exiting)
                return false;
        return run->state == RUN_RUNNING ? run->process_ended == 0
                                         : run->state == RUN_CREATED && run->has_status &&
                                                   !run->in_old_sandbox && state->activity == CONTAINER_IDLE;
}

static bool awaits_vacant_cpus(const Container *container) {
        const ContainerState *state = container->state;
        const Pod *pod = container->pod;

        /* CPUs from the checkpoint on which the container has run were vacated under the last agent. */
        bool has_run_on_them = wanted_generation(container) == 1 &&
                               (state->current.started > 0 || state->previous.started > 0);

        return has_exclusive_cpus(container) &&
               (pod->state.allocation != ALLOCATION_HELD ||
                (!has_run_on_them && pod->allocation.vacated_generation < wanted_generation(container)));
}

usec_t pod_sync_cpusets(Pod *pod) {
        usec_t due = USEC_INFINITY;

        if (topology_manager_generation(manager_of(pod)) == 0)
                return due;

        FOREACH_CONTAINER(container, pod) {
                /* A start that an earlier call began may have been under way, and lost the update. */
                if (container->cpuset.was_before_start && !container->cpuset.call &&
                    container->state->current.state == RUN_RUNNING) {
                        container->cpuset.was_before_start = false;
                        container->state->current.cpuset_generation = 0;
                }
                container->state->awaits_cpuset = is_outdated(container) || awaits_vacant_cpus(container);
                if (!is_outdated(container) || !can_update(container))
                        continue;
                if (container->cpuset.retry.until <= clock_monotonic())
                        update(container);
                else
                        due = MIN(due, container->cpuset.retry.until);
        }
        return due;
}

uint32_t pod_oldest_outdated_cpuset(const Pod *pod) {
        uint32_t oldest = pod->state.has_node_state && !pod->state.observed && pod->state.status_unknown
                                  ? 0
                                  : UINT32_MAX;

        FOREACH_CONTAINER(container, pod) {
                const Run *run = &container->state->current;
                bool is_being_started =
                        run->state == RUN_CREATED && run->started_by_us && !run->in_old_sandbox;

                if (((run_is_alive(run) && run->process_ended == 0) || is_being_started) &&
                    is_outdated(container))
                        oldest = MIN(oldest, run->cpuset_generation);
        }
        return oldest;
}

uint32_t pod_awaited_cpu_generation(const Pod *pod) {
        if (pod->state.allocation == ALLOCATION_HELD)
                FOREACH_CONTAINER(container, pod)
                        if (awaits_vacant_cpus(container))
                                return wanted_generation(container);
        return 0;
}

void pod_set_cpus_occupied(Pod *pod, const char *occupant) {
        _cleanup_free_ char *problem =
                occupant
                        ? text_printf("waiting for pod %s to leave the CPUs that this pod has got", occupant)
                        : NULL;

        if (!occupant)
                pod->allocation.vacated_generation = pod_awaited_cpu_generation(pod);
        if (!occupant || !streq(problem, pod->allocation.problem))
                pod_wake(pod);
        (void) text_replace(&pod->allocation.problem, problem);
}
