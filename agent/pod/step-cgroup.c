/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that make, size and remove the pod's cgroup. */
#include "base/libcurl.h"
#include "pod-state/resize.h"
#include "pod/steps.h"

int pod_watch_memory(Pod *pod) {
        const WatchRequest request = {
                .cgroup = &pod->record.cgroup,
                .spec = pod->record.spec,
                .in_cluster = pod->node->cluster,
                .eviction = pod->stop.eviction,
        };

        /* An eviction runs the preStop hooks, and must not load a library while memory is short. */
        FOREACH_ITEM(container, pod->state.containers)
                if (container->spec->pre_stop.type == HANDLER_HTTP)
                        (void) libcurl_load(&(Error){});

        if (pod->watched && evictor_pod_is_orphaned(pod->watched))
                pod->watched = evictor_unwatch(pod->context->evictor, pod->watched);
        return pod->watched ? 0 : evictor_watch(pod->context->evictor, &request, &pod->watched);
}

static void count_job(Pod *pod, CgroupOperation operation) {
        histogram_add(&pod->context->metrics.cgroup_jobs[operation], operation_bounds,
                      clock_monotonic() - pod->calls.cgroup_began);
        pod->calls.cgroup_began = 0;
}

static void on_cgroup_applied(void *userdata, const Error *error) {
        Pod *pod = userdata;
        int r;

        /* The evictor watches a cgroup from its creation on. */
        count_job(pod, pod->watched ? CGROUP_UPDATE : CGROUP_CREATE);

        r = error ? 0 : pod_watch_memory(pod);
        if (error || r < 0)
                setup_invalidate(&pod->state.cgroup);

        if (r < 0)
                pod_step_failed(pod, "cannot watch the memory of cgroup %s: %s", pod->record.cgroup.text,
                                strerror(-r));
        else
                pod_step_end(pod, error);
}

int step_apply_cgroup(Pod *pod) {
        const PodContext *context = pod->context;
        CgroupLimits limits = pod_limits(pod->record.spec, context->node->config, context->node->machine);
        int r;

        if (pod->state.resize == RESIZE_CONTAINERS)
                limits_raise(&limits, &pod->record.resize_floor);

        cgroup_tree_verify(context->tree);
        if (!context->tree->ready) {
                pod_step_done(pod);
                return 0;
        }

        pod->calls.cgroup_began = clock_monotonic();
        r = cgroup_apply(&context->tree->context, &pod->record.cgroup, &limits, on_cgroup_applied, pod,
                         &pod->calls.cgroup);
        /* Set before the job ends, so that a reload which invalidates the cgroup meanwhile is not lost. */
        if (r >= 0)
                pod->state.cgroup = SETUP_READY;
        return r;
}

static void on_cgroup_removed(void *userdata, const Error *error) {
        Pod *pod = userdata;

        count_job(pod, CGROUP_DESTROY);
        if (!error) {
                pod_check_eviction(pod);
                pod->watched = evictor_unwatch(pod->context->evictor, pod->watched);
                pod->state.cgroup = SETUP_ABSENT;
                setup_invalidate(
                        &pod->state.volumes.setup); /* they are prepared again before the pod runs */
        }
        pod_step_end(pod, error);
}

int step_remove_cgroup(Pod *pod) {
        setup_invalidate(&pod->state.cgroup);
        pod->calls.cgroup_began = clock_monotonic();
        return cgroup_remove(&pod->context->tree->context, &pod->record.cgroup, on_cgroup_removed, pod,
                             &pod->calls.cgroup);
}
