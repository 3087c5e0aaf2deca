/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that give a running pod and its containers new resources. */
#include <inttypes.h>

#include "base/file.h"
#include "cri-config/config.h"
#include "pod-state/resize.h"
#include "pod/steps.h"

#define RETRY_USEC (10 * USEC_PER_SEC)

static int64_t container_memory_in_use(const Pod *pod, const Run *run) {
        _cleanup_(names_done) Names names = {};
        int64_t bytes = 0;
        CgroupPath child;

        (void) directory_list(AT(CGROUP_MOUNT "%s", pod->record.cgroup.text), &names);
        FOREACH_ITEM(name, names)
                if (cgroup_name_is_of_run(*name, run->id) &&
                    TEXT_FORMAT(child.text, "%s/%s", pod->record.cgroup.text, *name) >= 0)
                        bytes = MAX(bytes, cgroup_memory_use(&child).unreclaimable_bytes);
        return bytes;
}

static void resize_failed(Pod *pod, const char *problem) {
        if (!streq(pod->resize_problem, problem)) {
                pod_log(pod, NULL, LOG_WARNING, "Cannot resize the pod, trying again: %s", problem);
                pod_event(pod, NULL, EVENT_WARNING, "ResizeError", "Pod resize error: %s", problem);
        }
        (void) text_replace(&pod->resize_problem, problem);
        pod->state.resize_retry = clock_monotonic() + RETRY_USEC;
}

/* A limit below what cannot be reclaimed would have the kernel kill. */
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
                              ? container_memory_in_use(pod, run)
                              : 0;
                if (use >= limit)
                        (void) text_format(list + strlen(list), sizeof(list) - strlen(list),
                                           "%sattempting to set container \"%s\" memory limit (%" PRIi64
                                           ") below current usage (%" PRIi64 ")",
                                           count++ > 0 ? ", " : "", container->spec->name, limit, use);
        }
        if (count == 0)
                return true;

        error_format(&error, 0, "cannot decrease memory limits: %s%s%s", count > 1 ? "[" : "", list,
                     count > 1 ? "]" : "");
        /* The figures change from one try to the next, and that is no news. */
        if (pod->resize_problem && startswith(pod->resize_problem, "cannot decrease"))
                pod->state.resize_retry = clock_monotonic() + RETRY_USEC;
        else
                resize_failed(pod, error.message);
        return false;
}

static void on_updated(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;
        Run *run = &container->state->current;

        if (reply->response)
                run->resources = container->sent_resources;
        else {
                resize_failed(container->pod, AT("cannot update container \"%s\": %s",
                                                 container->state->spec->name, reply->message));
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
