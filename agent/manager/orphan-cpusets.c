/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/orphan-cpusets.h"

#include "resource/topology-manager.h"

void orphan_cpusets_done(OrphanCpusets *orphans) {
        grpc_call_cancel(orphans->call);
        FOREACH_ITEM(container, orphans->containers) {
                free(container->id);
                free(container->name);
                free(container->pod_uid);
                free(container->pod_name);
        }
        free(orphans->containers.items);
        *orphans =
                (OrphanCpusets){ orphans->context, orphans->is_owned, orphans->on_reply, orphans->userdata };
}

static void add_containers(OrphanCpusets *orphans, const Cri__PodSandbox *sandbox,
                           const RuntimeContainers *all) {
        FOREACH_ITEM(listed, *all) {
                OrphanContainer *added =
                        streq(listed->sandbox_id, sandbox->id) && listed->state == RUN_RUNNING
                                ? ARRAY_APPEND(orphans->containers)
                                : NULL;

                if (added)
                        *added = (OrphanContainer){ strdup(listed->id), strdup(strempty(listed->name)),
                                                    strdup(sandbox->metadata->uid),
                                                    text_printf("%s/%s", sandbox->metadata->namespace_,
                                                                sandbox->metadata->name) };
        }
}

void orphan_cpusets_set(OrphanCpusets *orphans, const RuntimeListing *listing) {
        orphan_cpusets_done(orphans);
        if (topology_manager_generation(resource_manager_topology(orphans->context->resources)) == 0)
                return;

        for (size_t i = 0; i < listing->sandboxes->n_items; i++) {
                const Cri__PodSandbox *sandbox = listing->sandboxes->items[i];

                if (sandbox->metadata &&
                    cri_map_get(sandbox->annotations, sandbox->n_annotations, ANNOTATION_SOURCE) &&
                    !orphans->is_owned(sandbox->metadata->uid, orphans->userdata))
                        add_containers(orphans, sandbox, &listing->all);
        }
}

static void on_updated(void *userdata, const GrpcReply *reply) {
        OrphanCpusets *orphans = userdata;

        if (reply->response)
                orphans->updating->generation = orphans->sent_generation;
        else
                orphans->has_failed = true;
        orphans->on_reply(orphans->userdata);
}

static void update(OrphanCpusets *orphans, const PodSpec *spec, const ContainerSpec *container) {
        Cri__UpdateContainerResourcesRequest request = CRI__UPDATE_CONTAINER_RESOURCES_REQUEST__INIT;
        Cri__LinuxContainerResources resources = CRI__LINUX_CONTAINER_RESOURCES__INIT;
        _cleanup_(arena_done) Arena arena = {};
        const PodContext *context = orphans->context;
        ContainerCpuset cpuset = topology_manager_cpuset(resource_manager_topology(context->resources),
                                                         &arena, spec, container);

        resources.cpuset_cpus = protobuf_string(cpuset.cpus);
        resources.cpuset_mems = protobuf_string(cpuset.mems);
        request.container_id = protobuf_string(orphans->updating->id);
        request.linux = &resources;
        orphans->has_failed =
                arena.exhausted || grpc_call(context->runtime->channel, &cri_update_container, &request,
                                             context->node->config->runtime_request_timeout, on_updated,
                                             orphans, &orphans->call) < 0;
}

const char *orphan_cpusets_sync(OrphanCpusets *orphans) {
        FOREACH_ITEM(orphan, orphans->containers) {
                const PodSpec spec = { .metadata.uid = strempty(orphan->pod_uid) };
                const ContainerSpec container = { .name = strempty(orphan->name) };
                uint32_t wanted = topology_manager_cpuset_generation(
                        resource_manager_topology(orphans->context->resources), &spec, &container);

                if (orphan->generation >= wanted || orphans->is_owned(spec.metadata.uid, orphans->userdata))
                        continue;
                if (!orphans->call && !orphans->has_failed) {
                        orphans->updating = orphan;
                        orphans->sent_generation = wanted;
                        update(orphans, &spec, &container);
                }
                return strempty(orphan->pod_name);
        }
        return NULL;
}
