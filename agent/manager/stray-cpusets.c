/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/stray-cpusets.h"

#include "resource/topology-manager.h"

void stray_cpusets_done(StrayCpusets *strays) {
        grpc_call_cancel(strays->call);
        FOREACH_ITEM(container, strays->containers) {
                free(container->id);
                free(container->name);
                free(container->pod_uid);
                free(container->pod_name);
        }
        free(strays->containers.items);
        *strays = (StrayCpusets){ strays->context, strays->is_owned, strays->on_reply, strays->userdata };
}

static void add_containers(StrayCpusets *strays, const Cri__PodSandbox *sandbox,
                           const RuntimeContainers *all) {
        FOREACH_ITEM(listed, *all) {
                StrayContainer *added =
                        streq(listed->sandbox_id, sandbox->id) && listed->state == RUN_RUNNING
                                ? ARRAY_APPEND(strays->containers)
                                : NULL;

                if (added)
                        *added = (StrayContainer){ strdup(listed->id), strdup(strempty(listed->name)),
                                                   strdup(sandbox->metadata->uid),
                                                   text_printf("%s/%s", sandbox->metadata->namespace_,
                                                               sandbox->metadata->name) };
        }
}

void stray_cpusets_set(StrayCpusets *strays, const RuntimeListing *listing) {
        stray_cpusets_done(strays);
        if (topology_manager_generation(resource_manager_topology(strays->context->resources)) == 0)
                return;

        for (size_t i = 0; i < listing->sandboxes->n_items; i++) {
                const Cri__PodSandbox *sandbox = listing->sandboxes->items[i];

                if (sandbox->metadata &&
                    cri_map_get(sandbox->annotations, sandbox->n_annotations, ANNOTATION_SOURCE) &&
                    !strays->is_owned(sandbox->metadata->uid, strays->userdata))
                        add_containers(strays, sandbox, &listing->all);
        }
}

static void on_updated(void *userdata, const GrpcReply *reply) {
        StrayCpusets *strays = userdata;

        if (reply->response)
                strays->updating->generation = strays->sent_generation;
        else
                strays->has_failed = true;
        strays->on_reply(strays->userdata);
}

static void update(StrayCpusets *strays, const PodSpec *spec, const ContainerSpec *container) {
        Cri__UpdateContainerResourcesRequest request = CRI__UPDATE_CONTAINER_RESOURCES_REQUEST__INIT;
        Cri__LinuxContainerResources resources = CRI__LINUX_CONTAINER_RESOURCES__INIT;
        _cleanup_(arena_done) Arena arena = {};
        const PodContext *context = strays->context;
        ContainerCpuset cpuset = topology_manager_cpuset(resource_manager_topology(context->resources),
                                                         &arena, spec, container);

        resources.cpuset_cpus = protobuf_string(cpuset.cpus);
        resources.cpuset_mems = protobuf_string(cpuset.mems);
        request.container_id = protobuf_string(strays->updating->id);
        request.linux = &resources;
        strays->has_failed =
                arena.exhausted || grpc_call(context->runtime->channel, &cri_update_container, &request,
                                             context->node->config->runtime_request_timeout, on_updated,
                                             strays, &strays->call) < 0;
}

const char *stray_cpusets_sync(StrayCpusets *strays) {
        FOREACH_ITEM(stray, strays->containers) {
                const PodSpec spec = { .metadata.uid = strempty(stray->pod_uid) };
                const ContainerSpec container = { .name = strempty(stray->name) };
                uint32_t wanted = topology_manager_cpuset_generation(
                        resource_manager_topology(strays->context->resources), &spec, &container);

                if (stray->generation >= wanted || strays->is_owned(spec.metadata.uid, strays->userdata))
                        continue;
                if (!strays->call && !strays->has_failed) {
                        strays->updating = stray;
                        strays->sent_generation = wanted;
                        update(strays, &spec, &container);
                }
                return strempty(stray->pod_name);
        }
        return NULL;
}
