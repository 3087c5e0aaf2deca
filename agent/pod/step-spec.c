/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The step that gives a pod a later version of its spec. */
#include "pod-state/resize.h"
#include "pod/steps.h"
#include "volume/volumes.h"

/* What was wrong with the old image or resources says nothing about the new. */
static void forgive(Container *container, const ContainerSpec *next) {
        ContainerState *state = container->state;
        const ResourceList *before = state->spec->resources.bounds, *after = next->resources.bounds;
        bool same_image = streq(state->spec->image, next->image);

        if (same_image && resource_lists_equal(&before[BOUND_REQUEST], &after[BOUND_REQUEST]) &&
            resource_lists_equal(&before[BOUND_LIMIT], &after[BOUND_LIMIT]))
                return;

        state->restart = state->failure = (Backoff){};
        if (same_image)
                return;
        container_cancel_fetch(container);
        state->has_image = false;
        state->waiting_reason = NULL;
        free(TAKE_PTR(state->waiting_message));
}

/* Until the containers have their new limits, the pod keeps the higher of its old ones and its new. */
static void begin_resize(Pod *pod) {
        CgroupLimits limits = pod_limits(pod->record.spec, pod->node->config, pod->node->machine);

        limits_raise(&limits, &pod->record.resize_floor);
        pod->record.resize_floor = (ContainerResources){
                .known = true,
                .cpu_shares = limits.cpu_shares,
                .cpu_quota_usec = limits.cpu_quota_usec,
                .memory_bytes = limits.memory_bytes,
        };
        pod->state.resize = RESIZE_CONTAINERS;
        pod->state.resize_retry = 0;
        setup_invalidate(&pod->state.cgroup);
        free(TAKE_PTR(pod->resize_problem));
}

int step_take_spec(Pod *pod) {
        PodSpec *next = pod->next_spec;
        bool is_renamed = !streq(pod_metadata(pod)->name, next->metadata.name);
        size_t n_before = pod->containers.count;
        int r;

        r = pod_add_containers(pod, next);
        if (r < 0)
                return r;

        if (pod->state.cgroup != SETUP_ABSENT && !pod_specs_same_resources(pod->record.spec, next))
                begin_resize(pod);
        for (size_t i = 0; i < n_before; i++)
                forgive(pod->containers.items[i], &next->all_containers.items[i]);

        pod_spec_unref(pod->record.spec);
        pod->record.spec = TAKE_PTR(pod->next_spec);
        pod_point_at_spec(pod);
        for (size_t i = n_before; i < pod->containers.count; i++)
                container_reset_volumes(next, &pod->state.containers.items[i]);
        if (pod->watched && is_renamed) {
                pod_check_eviction(pod);
                pod->watched = evictor_unwatch(pod->context->evictor, pod->watched);
                (void) pod_watch_memory(pod);
        } else if (pod->watched)
                evictor_set_request(pod->context->evictor, pod->watched, next);

        /* Another agent may have started the new ones. */
        pod->state.stale = pod->state.stale || pod->containers.count > n_before;
        pod->state.spec_stale = false;
        pod->state.record_stale = pod_has_record(pod);
        pod->state.volumes.content_stale = true;
        pod->context->handlers.on_usage_change(pod->context->handlers.userdata);
        pod_step_done(pod);
        return 0;
}
