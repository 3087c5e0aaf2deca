/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/pod-resources.h"

#include "base/log.h"
#include "cri/cri.h"
#include "resource/device-plugins.h"
#include "resource/device-selection.h"
#include "resource/dra.h"
#include "resource/topology-manager.h"

/* These functions carry on when memory runs out, and the gRPC server checks the arena. */

/* Makes room for one more item in a repeated field, whose capacity is the next power of two. */
static void *grow(Arena *arena, void *items, size_t count, size_t size) {
        void *grown;

        if (count & (count - 1))
                return items;
        grown = arena_alloc(arena, MAX(2 * count, 1), size);
        return grown && count > 0 ? memcpy(grown, items, count * size) : grown;
}

#define APPEND(arena, message, field, value)                                                         \
        do {                                                                                         \
                typeof(*(message)->field) _value = (value);                                          \
                (message)->field =                                                                   \
                        grow(arena, (message)->field, (message)->n_##field, sizeof(typeof(_value))); \
                if (!(arena)->exhausted)                                                             \
                        (message)->field[(message)->n_##field++] = _value;                           \
        } while (0)

static Plugin__TopologyInfo *topology_info(Arena *arena, const CpuSet *node_ids) {
        Plugin__TopologyInfo info = PLUGIN__TOPOLOGY_INFO__INIT;
        Plugin__NUMANode node = PLUGIN__NUMANODE__INIT;

        FOREACH_CPU(id, node_ids) {
                node.id = id;
                APPEND(arena, &info, nodes, protobuf_copy(arena, &node));
        }
        return info.n_nodes > 0 ? protobuf_copy(arena, &info) : NULL;
}

/* As with the kubelet, each device is an entry of its own. */
static Plugin__ContainerDevices *device(Arena *arena, const DevicePlugins *plugins, const char *resource,
                                        const char *id) {
        Plugin__ContainerDevices devices = PLUGIN__CONTAINER_DEVICES__INIT;
        const DevicePlugin *plugin = device_plugins_find(plugins, resource);
        CpuSet node_ids = device_numa_nodes(plugin ? plugin->numa_nodes : NULL, id);

        devices.resource_name = protobuf_string(resource);
        APPEND(arena, &devices, device_ids, protobuf_string(id));
        devices.topology = topology_info(arena, &node_ids);
        return protobuf_copy(arena, &devices);
}

static Plugin__ContainerMemory *memory_block(Arena *arena, const Topology *topology, NumaMask nodes,
                                             size_t type, int64_t bytes) {
        Plugin__ContainerMemory memory = PLUGIN__CONTAINER_MEMORY__INIT;
        CpuSet node_ids = topology_node_ids(topology, nodes);

        memory.memory_type = arena_strdup(arena, topology_memory_name(topology, type).text);
        memory.size = (uint64_t) bytes;
        memory.topology = topology_info(arena, &node_ids);
        return protobuf_copy(arena, &memory);
}

static const Assignments *assignments_of(const PodResourcesServer *server) {
        return topology_manager_assignments(resource_manager_topology(server->resources));
}

static void add_assignment(Arena *arena, const Assignments *all, const ContainerAssignment *own,
                           Plugin__ContainerResources *resources) {
        FOREACH_CPU(cpu, &own->cpus)
                APPEND(arena, resources, cpu_ids, cpu);
        for (size_t type = 0; type < all->topology.n_types; type++)
                if (own->memory.types & 1U << type)
                        APPEND(arena, resources, memory,
                               memory_block(arena, &all->topology, own->memory_nodes, type,
                                            own->memory.bytes[type]));
}

typedef struct DynamicResourcesBuilder {
        Arena *arena;
        Plugin__ContainerResources *resources;
        const ContainerResourceClaim *last_use;
} DynamicResourcesBuilder;

static void add_claim_device(void *userdata, const ContainerResourceClaim *use, const ClaimDriver *driver,
                             const PreparedDevice *prepared) {
        Plugin__DynamicResource claim = PLUGIN__DYNAMIC_RESOURCE__INIT;
        Plugin__ClaimResource resource = PLUGIN__CLAIM_RESOURCE__INIT;
        Plugin__CDIDevice cdi = PLUGIN__CDIDEVICE__INIT;
        DynamicResourcesBuilder *builder = userdata;
        Plugin__ContainerResources *resources = builder->resources;
        Arena *arena = builder->arena;

        claim.claim_name = protobuf_string(driver->claim->name);
        claim.claim_namespace = protobuf_string(driver->claim->namespace);
        if (use != builder->last_use)
                APPEND(arena, resources, dynamic_resources, protobuf_copy(arena, &claim));
        builder->last_use = use;

        resource.driver_name = protobuf_string(driver->name);
        resource.pool_name = protobuf_string(prepared->pool);
        resource.device_name = protobuf_string(prepared->name);
        FOREACH_ITEM(id, prepared->cdi_ids) {
                cdi.name = protobuf_string(*id);
                APPEND(arena, &resource, cdi_devices, protobuf_copy(arena, &cdi));
        }
        if (!arena->exhausted)
                APPEND(arena, resources->dynamic_resources[resources->n_dynamic_resources - 1],
                       claim_resources, protobuf_copy(arena, &resource));
}

static Plugin__ContainerResources *container_resources(Arena *arena, const PodResourcesServer *server,
                                                       const PodSpec *spec, const ContainerSpec *container) {
        const DevicePlugins *plugins = resource_manager_device_plugins(server->resources);
        const PodDeviceInfo *info = pod_device_info_find(&plugins->store->checkpoint, spec->metadata.uid);
        Plugin__ContainerResources resources = PLUGIN__CONTAINER_RESOURCES__INIT;
        const Assignments *all = assignments_of(server);
        const ContainerAssignment *own =
                all ? container_assignment_find(pod_assignment_find(all, spec->metadata.uid),
                                                container->name)
                    : NULL;

        resources.name = protobuf_string(container->name);
        if (info)
                FOREACH_ITEM(allocation, info->allocations)
                        if (streq(allocation->container, container->name))
                                FOREACH_ITEM(id, allocation->ids)
                                        APPEND(arena, &resources, devices,
                                               device(arena, plugins, allocation->resource, *id));
        if (own)
                add_assignment(arena, all, own, &resources);
        dra_for_each_device(plugins->store, spec, container, add_claim_device,
                            &(DynamicResourcesBuilder){ arena, &resources });
        return protobuf_copy(arena, &resources);
}

static Plugin__PodResources *pod_resources(Arena *arena, const PodResourcesServer *server,
                                           const PodSpec *spec) {
        Plugin__PodResources resources = PLUGIN__POD_RESOURCES__INIT;

        resources.name = protobuf_string(spec->metadata.name);
        resources.namespace_ = protobuf_string(spec->metadata.namespace);
        FOREACH_ITEM(container, spec->containers)
                if (container->kind != CONTAINER_INIT)
                        APPEND(arena, &resources, containers,
                               container_resources(arena, server, spec, container));
        return protobuf_copy(arena, &resources);
}

/* A pod is active from its admission until it has stopped for good. */
static bool is_active(const PodState *pod) {
        return pod_is_visible(pod) && !(pod_is_terminating(pod) && pod_has_stopped(pod));
}

static int serve_list(void *userdata, const void *request, Arena *arena, void *message, Error *error) {
        Plugin__ListPodResourcesResponse *response = message;
        const PodResourcesServer *server = userdata;

        FOREACH_POD_VIEW(pod, server->pods)
                if (is_active(pod->state))
                        APPEND(arena, response, pod_resources,
                               pod_resources(arena, server, pod->record->spec));
        return 0;
}

static int serve_get(void *userdata, const void *asked, Arena *arena, void *message, Error *error) {
        const Plugin__GetPodResourcesRequest *request = asked;
        Plugin__GetPodResourcesResponse *response = message;
        const PodResourcesServer *server = userdata;

        FOREACH_POD_VIEW(pod, server->pods) {
                const PodSpec *spec = pod->record->spec;

                if (pod_is_visible(pod->state) && streq(spec->metadata.name, request->pod_name) &&
                    streq(spec->metadata.namespace, request->pod_namespace)) {
                        response->pod_resources = pod_resources(arena, server, spec);
                        return 0;
                }
        }
        return error_set(error, -ENOENT, "pod %s in namespace %s not found", request->pod_name,
                         request->pod_namespace);
}

static void add_allocatable(Arena *arena, const Assignments *all,
                            Plugin__AllocatableResourcesResponse *response) {
        const Topology *topology = &all->topology;
        MachineMemory memory;

        FOREACH_CPU(cpu, &topology->cpus)
                if (all->policies.pins_cpus && !cpuset_has(&all->reserved_cpus, cpu))
                        APPEND(arena, response, cpu_ids, cpu);

        assignments_memory(all, &memory);
        for (size_t i = 0; all->policies.pins_memory && i < topology->nodes.count; i++)
                for (size_t type = 0; type < topology->n_types; type++)
                        if (memory.nodes[i].allocatable_bytes[type] > 0)
                                APPEND(arena, response, memory,
                                       memory_block(arena, topology, NUMA_BIT(i), type,
                                                    memory.nodes[i].allocatable_bytes[type]));
}

static int serve_allocatable(void *userdata, const void *request, Arena *arena, void *message,
                             Error *error) {
        Plugin__AllocatableResourcesResponse *response = message;
        const PodResourcesServer *server = userdata;
        const DevicePlugins *plugins = resource_manager_device_plugins(server->resources);

        FOREACH_LIST(plugin, &plugins->list, plugins)
                FOREACH_JSON_MEMBER(id, health, plugin->health)
                        if (device_plugin_is_healthy(plugin, id))
                                APPEND(arena, response, devices,
                                       device(arena, plugins, plugin->resource, id));
        if (assignments_of(server))
                add_allocatable(arena, assignments_of(server), response);
        return 0;
}

#define METHOD(name, request, response) \
        &(const GrpcMethod) PLUGIN_METHOD("/v1.PodResourcesLister/" name, request, response)

static const GrpcRoute routes[] = {
        { METHOD("List", empty, list_pod_resources_response), serve_list },
        { METHOD("Get", get_pod_resources_request, get_pod_resources_response), serve_get },
        { METHOD("GetAllocatableResources", empty, allocatable_resources_response), serve_allocatable },
        {},
};

void pod_resources_listen(PodResourcesServer *server, const NodeView *view,
                          const ResourceManager *resources) {
        const FilePath path = file_path("%s/pod-resources/kubelet.sock", view->node->config->root_dir);
        int r;

        *server = (PodResourcesServer){ view->pods, resources };
        (void) unlink(path.text);
        r = grpc_server_new(view->node->event, path.text, routes, server, &server->grpc);
        if (r < 0)
                log_warning_errno(r, "Cannot listen on %s, so the pod resources API is missing: %m",
                                  path.text);
}

void pod_resources_done(PodResourcesServer *server) {
        server->grpc = grpc_server_free(server->grpc);
}
