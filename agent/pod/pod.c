/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/pod.h"

#include "cgroup/sizing.h"

void pod_wake(Pod *pod) {
        timer_set(&pod->timer, 0);
}

void pod_retry_now(Pod *pod) {
        pod->state.retry = (Backoff){};
        FOREACH_ITEM(container, pod->state.containers)
                container->failure = (Backoff){};
        if (pod->source && pod->source->on_retry)
                pod->source->on_retry(pod);
        pod_wake(pod);
}

void pod_resync(Pod *pod) {
        pod->state.stale = true;
        pod_retry_now(pod);
}

Permit pod_permit(const Pod *pod, Callback on_admitted, void *userdata) {
        const PodSpec *spec = pod->record.spec;

        return (Permit){
                .priority = !spec->priority.set && pod->node->cluster && pod_is_critical(spec)
                                    ? INT32_MAX
                                    : spec->priority.value,
                .since = pod->record.start_time,
                .on_admitted = on_admitted,
                .userdata = userdata,
        };
}

void pod_objects_changed(Pod *pod) {
        pod->state.volumes.content_stale = true;
        FOREACH_ITEM(container, pod->state.containers)
                if (TEXT_IN(container->waiting_reason, "CreateContainerConfigError", "ErrImagePull",
                            "ImagePullBackOff"))
                        container->failure = (Backoff){};

        pod_wake(pod);
}

void pod_update_spec(Pod *pod, PodSpec *next) {
        pod_spec_unref(pod->next_spec);
        pod->next_spec = next;
        pod->state.spec_stale = true;
        pod_wake(pod);
}

ReferencedObjects pod_referenced_objects(Arena *arena, const Pod *pod) {
        const Node *node = pod->node;
        ReferencedObjects objects = {
                .spec = pod->record.spec,
                .metadata = pod_metadata(pod),
                .host_ips = node_ips(node),
                .pod_ips = pod_ips(&pod->state, pod->node),
                .allocatable = node_allocatable_resources(arena, node->config, node->machine),
                .services = node->cluster ? &node->cluster->services : NULL,
        };

        pod->source->get_objects(pod, &objects);
        return objects;
}
