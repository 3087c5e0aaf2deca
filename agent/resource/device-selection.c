/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/device-selection.h"

json_t *device_selection_free_ids(const DeviceCheckpoint *checkpoint, const PodDeviceInfo *ignored,
                                  const char *resource, const json_t *health) {
        json_t *ids = json_object();

        FOREACH_JSON_MEMBER(id, is_healthy, health)
                if (json_is_true(is_healthy))
                        (void) json_object_set(ids, id, is_healthy);
        FOREACH_TAILQ(pod, &checkpoint->pods, pods)
                FOREACH_ITEM(allocation, pod->allocations)
                        if (pod != ignored && streq(allocation->resource, resource))
                                FOREACH_ITEM(held, allocation->ids)
                                        (void) json_object_del(ids, *held);
        return ids;
}

json_t *device_selection_reusable_ids(const PodDeviceInfo *pod, const PodSpec *spec,
                                      const ContainerSpec *container, const char *resource,
                                      const json_t *health) {
        json_t *ids = json_object();

        /* Later containers count too: after a reboot, they may have kept a device that this one has lost. */
        FOREACH_ITEM(other, spec->containers) {
                const DeviceAllocation *allocation = device_allocation_find(pod, other->name, resource);

                if (!allocation)
                        continue;
                FOREACH_ITEM(id, allocation->ids)
                        if (other->kind != CONTAINER_INIT)
                                (void) json_object_del(ids, *id);
                        else if (other < container && json_is_true(json_object_get(health, *id)))
                                (void) json_object_set_new(ids, *id, json_true());
        }
        return ids;
}

CpuSet device_numa_nodes(const json_t *numa_nodes, const char *id) {
        CpuSet nodes = {};

        FOREACH_JSON(node, json_object_get(numa_nodes, id))
                if ((uint64_t) json_integer_value(node) < CPUS_MAX)
                        cpuset_add(&nodes, (int) json_integer_value(node));
        return nodes;
}

void device_selection_align(size_t count, const json_t *numa_nodes, const CpuSet *near, json_t *required,
                            json_t **free_ids) {
        _cleanup_json_ json_t *aligned = json_object();

        FOREACH_JSON_MEMBER(id, value, cpuset_is_empty(near) ? NULL : *free_ids) {
                CpuSet nodes = device_numa_nodes(numa_nodes, id);

                if (cpuset_count_common(&nodes, near) > 0)
                        (void) json_object_set(aligned, id, value);
        }

        if (json_object_size(required) + json_object_size(aligned) > count)
                json_replace(free_ids, TAKE_PTR(aligned));
        else
                (void) json_object_update(required, aligned);
}

json_t *device_selection_pick(size_t count, const json_t *required, StringList preferred,
                              const json_t *free_ids) {
        _cleanup_json_ json_t *ordered = required ? json_copy((json_t *) required) : json_object();
        json_t *ids = json_array();

        FOREACH_ITEM(wanted, preferred)
                if (json_object_get(free_ids, *wanted))
                        (void) json_object_set_new(ordered, *wanted, json_true());
        (void) json_object_update_missing(ordered, (json_t *) free_ids);

        FOREACH_JSON_MEMBER(id, value, ordered)
                if (json_array_size(ids) < count)
                        json_append(&ids, json_string(id));
        return ids;
}
