/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that give a pod a later version of its spec, and that resize it in place to match. */
#include <inttypes.h>

#include "base/file.h"
#include "pod-state/resize.h"
#include "pod/steps.h"
#include "volume/volumes.h"

#define RESIZE_RETRY_USEC (10 * USEC_PER_SEC)

/* Clears the container's back-offs if its image or resources change. */
static void reset_backoffs(Container *container, const ContainerSpec *next) {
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
        container_clear_waiting(state);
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

int step_update_spec(Pod *pod) {
        PodSpec *next = pod->next_spec;
        bool is_renamed = !streq(pod_metadata(pod)->name, next->metadata.name);
        size_t n_before = pod->containers.count;
        int r = pod_add_containers(pod, next);

        if (r < 0)
                return r;

        if (pod->state.cgroup != SETUP_ABSENT && !pod_specs_same_resources(pod->record.spec, next))
                begin_resize(pod);
        for (size_t i = 0; i < n_before; i++)
                reset_backoffs(pod->containers.items[i], &next->all_containers.items[i]);

        pod_spec_unref(pod->record.spec);
        pod->record.spec = TAKE_PTR(pod->next_spec);
        pod_apply_spec(pod);
        for (size_t i = n_before; i < pod->containers.count; i++)
                container_await_volumes(next, &pod->state.containers.items[i]);
        if (pod->watched && is_renamed) {
                pod_check_eviction(pod);
                pod->watched = evictor_unwatch(pod->context->evictor, pod->watched);
                (void) pod_watch_memory(pod);
        } else if (pod->watched)
                evictor_set_request(pod->context->evictor, pod->watched, next);

        /* An earlier agent may have started the added containers. */
        pod->state.stale = pod->state.stale || pod->containers.count > n_before;
        pod->state.spec_stale = false;
        pod->state.record_stale = pod_has_record(pod);
        pod->state.volumes.content_stale = true;
        pod->context->handlers.on_usage_change(pod->context->handlers.userdata);
        pod_step_done(pod);
        return 0;
}

static int64_t container_memory_usage(const Pod *pod, const Run *run) {
        CgroupPath cgroup;

        return cgroup_find_container(&pod->record.cgroup, run->id, &cgroup) < 0
                       ? 0
                       : cgroup_memory_use(&cgroup).unreclaimable_bytes;
}

static void resize_failed(Pod *pod, const char *problem, bool is_below_usage) {
        /* This message quotes the current usage, so it differs on each try. Report it only once. */
        bool is_repeat = pod->resize_problem && is_below_usage && pod->resize_is_below_usage;

        pod->state.resize_retry = clock_monotonic() + RESIZE_RETRY_USEC;
        if (is_repeat || streq(pod->resize_problem, problem))
                return;

        pod_log(pod, NULL, LOG_WARNING, "Cannot resize the pod, trying again: %s", problem);
        pod_event(pod, NULL, EVENT_WARNING, "ResizeError", "Pod resize error: %s", problem);
        (void) text_replace(&pod->resize_problem, problem);
        pod->resize_is_below_usage = is_below_usage;
}

/* Returns false and fails the resize if a new memory limit is below what cannot be reclaimed, since the
 * kernel would then kill. */
static bool check_memory_fits(Pod *pod) {
        int64_t limit = pod_limits(pod->record.spec, pod->node->config, pod->node->machine).memory_bytes;
        int64_t use = limit < pod->record.resize_floor.memory_bytes
                              ? cgroup_memory_use(&pod->record.cgroup).unreclaimable_bytes
                              : 0;
        char list[512] = "";
        size_t count = use >= limit;
        Error error;

        if (count > 0)
                (void) TEXT_FORMAT(list,
                                   "attempting to set pod memory limit (%" PRIi64
                                   ") below current usage (%" PRIi64 ")",
                                   limit, use);

        FOREACH_ITEM(container, pod->state.containers) {
                const Run *run = &container->current;

                limit = container->resources.memory_bytes;
                use = run->state == RUN_RUNNING && limit < run->resources.memory_bytes
                              ? container_memory_usage(pod, run)
                              : 0;
                if (use >= limit)
                        TEXT_APPEND(list,
                                    "%sattempting to set container \"%s\" memory limit (%" PRIi64
                                    ") below current usage (%" PRIi64 ")",
                                    count++ > 0 ? ", " : "", container->spec->name, limit, use);
        }
        if (count == 0)
                return true;

        error_format(&error, 0, "cannot decrease memory limits: %s%s%s", count > 1 ? "[" : "", list,
                     count > 1 ? "]" : "");
        resize_failed(pod, error.message, /* is_below_usage= */ true);
        return false;
}

static void on_updated(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;
        Run *run = &container->state->current;

        if (container->pod->watched)
                evictor_read_swap_limits(container->pod->context->evictor, container->pod->watched);
        if (reply->response)
                run->resources = container->sent_resources;
        else {
                resize_failed(container->pod,
                              AT("cannot update container \"%s\": %s", container->state->spec->name,
                                 reply->message),
                              /* is_below_usage= */ false);
                run->refresh = (Backoff){};
        }
        container_step_done(container);
}

int step_resize_container(Container *container) {
        Cri__UpdateContainerResourcesRequest request = CRI__UPDATE_CONTAINER_RESOURCES_REQUEST__INIT;
        _cleanup_(arena_done) Arena arena = {};
        Pod *pod = container->pod;

        if (!check_memory_fits(pod))
                return 0;

        (void) resize_next(&pod->state, &container->sent_resources);
        request.container_id = container->state->current.id;
        request.linux = cri_container_resources(&arena, pod->node, &pod->record, container->state->spec,
                                                &container->sent_resources);
        if (arena.exhausted)
                return -ENOMEM;
        return grpc_call(pod_channel(pod), &cri_update_container, &request, pod_call_timeout(pod),
                         on_updated, container, &container->call);
}

int step_advance_resize(Pod *pod) {
        PodState *state = &pod->state;

        if (state->resize == RESIZE_POD) {
                state->resize = RESIZE_NONE;
                state->record_stale = true;
                pod->record.resize_floor = (ContainerResources){};
                pod_log(pod, NULL, LOG_INFO, "The pod is resized.");
                pod_event(pod, NULL, EVENT_NORMAL, "ResizeCompleted", "Pod resize completed");
        } else if (check_memory_fits(pod)) {
                state->resize = RESIZE_POD;
                setup_invalidate(&state->cgroup);
                free(TAKE_PTR(pod->resize_problem));
        }
        pod_step_done(pod);
        return 0;
}
