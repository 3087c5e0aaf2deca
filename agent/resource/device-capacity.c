/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/device-capacity.h"

#include "resource/device-selection.h"

/* The devices of a resource that the pod holds already, as a set. */
static json_t *held_ids(const PodDeviceInfo *pod, const char *resource) {
        json_t *ids = json_object();

        if (pod)
                FOREACH_ITEM(allocation, pod->allocations)
                        if (streq(allocation->resource, resource))
                                FOREACH_ITEM(id, allocation->ids)
                                        (void) json_object_set_new(ids, *id, json_true());
        return ids;
}

static NumaCapacityList count_by_node(Arena *arena, const DevicePlugin *plugin, const Topology *topology,
                                      const json_t *usable) {
        NumaCapacityList list = { arena_new(arena, NumaCapacity, json_object_size(plugin->health)) };

        FOREACH_JSON_MEMBER(id, is_healthy, list.items ? plugin->health : NULL) {
                NumaCapacity *capacity = list.items;
                NumaMask nodes = 0;

                FOREACH_JSON(node, json_object_get(plugin->numa_nodes, id))
                        nodes |= topology_node_by_id(topology, json_integer_value(node));
                while (capacity < list.items + list.count && capacity->nodes != nodes)
                        capacity++;
                list.count += capacity == list.items + list.count;
                capacity->nodes = nodes;
                capacity->total++;
                capacity->free += json_object_get(usable, id) != NULL;
        }
        return list;
}

static bool lists_resource(DeviceCapacityList list, const char *resource) {
        FOREACH_ITEM(devices, list)
                if (streq(devices->resource, resource))
                        return true;
        return false;
}

/* A pod that holds devices already is aligned with those, and waits for nothing. */
static Progress add_resource(Arena *arena, const DevicePlugins *plugins, const Topology *topology,
                             const PodSpec *spec, const char *resource, DeviceCapacityList *list,
                             Error *error) {
        const DeviceCheckpoint *checkpoint = &plugins->store->checkpoint;
        const DevicePlugin *plugin = device_plugins_find(plugins, resource);
        _cleanup_json_ json_t *usable =
                held_ids(pod_device_info_find(checkpoint, spec->metadata.uid), resource);
        bool is_held = json_object_size(usable) > 0;

        if (!is_held) {
                if (device_plugins_check_supply(plugins, spec, resource, error) < 0)
                        return PROGRESS_FAILING;
                json_replace(&usable, device_selection_free_ids(checkpoint, NULL, resource, plugin->health));
        }
        if (plugin && json_object_size(plugin->numa_nodes) > 0)
                list->items[list->count++] =
                        (DeviceCapacity){ resource, count_by_node(arena, plugin, topology, usable),
                                          is_held };
        return PROGRESS_DONE;
}

Progress device_capacity_read(Arena *arena, const DevicePlugins *plugins, const Topology *topology,
                              const PodSpec *spec, DeviceCapacityList *ret, Error *error) {
        Progress progress = PROGRESS_DONE;

        *ret = (DeviceCapacityList){ arena_new(arena, DeviceCapacity,
                                               plugins->store->checkpoint.resources.count) };
        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT])
                        if (ret->items && progress == PROGRESS_DONE &&
                            device_plugins_serve(plugins, spec, limit) && !lists_resource(*ret, limit->name))
                                progress = add_resource(arena, plugins, topology, spec, limit->name, ret,
                                                        error);
        if (arena->exhausted)
                return error_set(error, PROGRESS_FAILING, "out of memory");
        return progress;
}

bool pod_awaits_devices_from(const DevicePlugins *plugins, const PodSpec *spec, DeviceCapacityList list) {
        const PodDeviceInfo *info = pod_device_info_find(&plugins->store->checkpoint, spec->metadata.uid);

        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT])
                        if (device_plugins_serve(plugins, spec, limit) &&
                            lists_resource(list, limit->name) &&
                            !device_allocation_find(info, container->name, limit->name) &&
                            device_plugins_check_supply(plugins, spec, limit->name, &(Error){}) >= 0)
                                return true;
        return false;
}
