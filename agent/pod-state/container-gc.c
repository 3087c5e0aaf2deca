/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/container-gc.h"

#define RELEASE_TIMEOUT_USEC (30 * USEC_PER_SEC)

static bool has_old_dead_run(const ContainerState *container) {
        const Run *previous = &container->previous;

        return container->current.state == RUN_EXITED && previous->state == RUN_EXITED &&
               previous->has_status && previous->id;
}

void pod_state_trim(PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (has_old_dead_run(container) &&
                    ARRAY_PUSH(pod->garbage, ((Garbage){ .id = container->previous.id })))
                        container->previous.id = NULL;
}

bool pod_state_request_gc(PodState *pod, usec_t now) {
        bool has_work = false;

        if (!pod->has_node_state || pod->deleted || pod->container_gc != CONTAINER_GC_NONE)
                return false;

        if (pod_is_terminal(pod)) {
                pod->container_gc = CONTAINER_GC_WANTED;
                has_work = true;
        } else if (!pod->trimming) {
                FOREACH_ITEM(container, pod->containers)
                        has_work = has_work || has_old_dead_run(container);
                pod->trimming = has_work;
        }

        if (has_work)
                pod->gc_requested_at = now;
        return has_work;
}

static bool was_just_evicted(const PodState *pod, usec_t now) {
        return pod->stop_reason == POD_STOP_EVICTED && now < pod->stop_deadline + RELEASE_TIMEOUT_USEC;
}

bool pod_is_releasing_pids(const PodState *pod, usec_t now) {
        return was_just_evicted(pod, now) && pod->cgroup != SETUP_ABSENT;
}

bool pod_is_releasing_disk(const PodState *pod, usec_t now) {
        bool is_collecting =
                pod->container_gc == CONTAINER_GC_WANTED || pod->container_gc == CONTAINER_GC_STATUS_SAVED;

        if (!pod->has_node_state)
                return false;
        if (was_just_evicted(pod, now) &&
            ((pod->volumes.setup != SETUP_ABSENT && !pod_keeps_volumes(pod)) || is_collecting))
                return true;
        /* A pod that is being deleted can be evicted until it has stopped, and is waited for after that. */
        if ((pod->deleted || (pod->terminating && pod->volumes.setup != SETUP_ABSENT)) &&
            pod_has_stopped(pod) && now < pod->stop_deadline + RELEASE_TIMEOUT_USEC)
                return true;
        return (is_collecting || pod->trimming || pod->garbage.count > 0) && pod->gc_requested_at > 0 &&
               now < pod->gc_requested_at + RELEASE_TIMEOUT_USEC;
}
