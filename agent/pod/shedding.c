/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/shedding.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)

static bool has_spare_run(const ContainerState *container) {
        const Run *previous = &container->previous;

        return container->current.state == RUN_EXITED && previous->state == RUN_EXITED &&
               previous->detailed && previous->id;
}

void pod_state_trim(PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (has_spare_run(container) &&
                    ARRAY_PUSH(pod->leftovers, ((Leftover){ .id = container->previous.id })))
                        container->previous.id = NULL;
}

bool pod_state_shed(PodState *pod, usec_t now) {
        bool has_work = false;

        if (!pod->engaged || pod->deleted || pod->shedding != SHEDDING_NONE)
                return false;

        if (pod_is_over(pod)) {
                pod->shedding = SHEDDING_WANTED;
                has_work = true;
        } else if (!pod->trimming) {
                FOREACH_ITEM(container, pod->containers)
                        has_work = has_work || has_spare_run(container);
                pod->trimming = has_work;
        }

        if (has_work)
                pod->shed_at = now;
        return has_work;
}

static bool is_fresh_victim(const PodState *pod, usec_t now) {
        return pod->verdict == VERDICT_EVICTED && now < pod->stop_deadline + PATIENCE_USEC;
}

bool pod_is_releasing_pids(const PodState *pod, usec_t now) {
        return is_fresh_victim(pod, now) && pod->has_cgroup;
}

bool pod_is_releasing_disk(const PodState *pod, usec_t now) {
        bool is_shedding = pod->shedding == SHEDDING_WANTED || pod->shedding == SHEDDING_SAFE;

        if (!pod->engaged)
                return false;
        if (is_fresh_victim(pod, now) && ((pod->has_volumes && !pod_keeps_volumes(pod)) || is_shedding))
                return true;
        /* One that is being deleted is ranked until it has stopped, and then waited for. */
        if ((pod->deleted || (pod->terminating && pod->has_volumes)) && pod_has_stopped(pod) &&
            now < pod->stop_deadline + PATIENCE_USEC)
                return true;
        return (is_shedding || pod->trimming || pod->leftovers.count > 0) && pod->shed_at > 0 &&
               now < pod->shed_at + PATIENCE_USEC;
}
