/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/health-status.h"

/* The API server rejects a status in which a name or an id repeats, so both are collected as keys. */
typedef struct Collector {
        const DraDrivers *drivers;
        json_t *resources; /* maps each resource's name to an object that maps ids to their health */
} Collector;

/* Takes over the health, which is NULL if it is unknown. */
static void add_device(json_t *resources, const char *name, const char *id, json_t *health) {
        health = health ?: json_pack("{s:s}", "health", "Unknown");
        (void) json_object_set_new(health, "resourceID", json_text(id));
        (void) json_object_set_new(json_ensure_object(resources, name), id, health);
}

static void add_claimed_device(void *userdata, const ContainerResourceClaim *use, const ClaimDriver *driver,
                               const PreparedDevice *device) {
        const Collector *collector = userdata;
        const DraDriver *instance = dra_drivers_find(collector->drivers, driver->name);

        add_device(collector->resources,
                   use->resource
                           ?: AT("claim:%s%s%s", use->name, use->request ? "/" : "", strempty(use->request)),
                   device->cdi_ids.count > 0
                           ? device->cdi_ids.items[0]
                           : AT("%s/%s/%s", driver->name, strempty(device->pool), strempty(device->name)),
                   instance ? json_deep_copy(dra_health_find(&instance->health, device->pool, device->name))
                            : NULL);
}

static void add_allocation(json_t *resources, const DevicePlugin *plugin,
                           const DeviceAllocation *allocation) {
        FOREACH_ITEM(id, allocation->ids) {
                const json_t *is_healthy =
                        plugin && plugin->is_connected ? json_object_get(plugin->health, *id) : NULL;

                add_device(resources, allocation->resource, *id,
                           is_healthy ? json_pack("{s:s}", "health",
                                                  json_is_true(is_healthy) ? "Healthy" : "Unhealthy")
                                      : NULL);
        }
}

json_t *allocated_resources_status(const DevicePlugins *plugins, const DraDrivers *drivers,
                                   const PodSpec *spec, const ContainerSpec *container) {
        const PodDeviceInfo *pod = pod_device_info_find(&drivers->store->checkpoint, spec->metadata.uid);
        _cleanup_json_ json_t *resources = pod ? json_object() : NULL;
        json_t *statuses;

        if (!resources)
                return NULL;
        FOREACH_ITEM(allocation, pod->allocations)
                if (streq(allocation->container, container->name))
                        add_allocation(resources, device_plugins_find(plugins, allocation->resource),
                                       allocation);
        dra_for_each_device(drivers->store, spec, container, add_claimed_device,
                            &(Collector){ drivers, resources });

        statuses = json_object_size(resources) > 0 ? json_array() : NULL;
        FOREACH_JSON_MEMBER(name, devices, resources) {
                json_t *list = json_array();

                FOREACH_JSON_MEMBER(id, health, devices)
                        json_append(&list, json_incref(health));
                json_append(&statuses, json_pack("{s:s, s:o}", "name", name, "resources", list));
        }
        return statuses;
}
