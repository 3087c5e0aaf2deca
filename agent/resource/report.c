/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/report.h"

/* Finds or adds a device's row. */
static json_t *row_for(json_t *rows, const char *source, const char *provider, const char *id) {
        _cleanup_json_ json_t *name = json_sprintf("%s %s %s", source, provider, id);
        const char *key = json_string_value(name);

        if (!json_object_get(rows, key))
                (void) json_object_set_new(rows, key,
                                           json_pack("{s:s, s:s, s:s, s:s, s:[]}", "source", source,
                                                     "provider", provider, "id", id, "health", "Unknown",
                                                     "holders"));
        return json_object_get(rows, key);
}

/* "key" says what holds the devices for the pod, and "value" names that container or claim. */
static void add_holder(json_t *rows, const char *source, const char *provider, StringList ids,
                       const PodDeviceInfo *pod, const char *key, const char *value) {
        FOREACH_ITEM(id, ids)
                (void) json_array_append_new(
                        json_object_get(row_for(rows, source, provider, *id), "holders"),
                        json_pack("{s:s, s:s, s:s, s:s}", "namespace", pod->namespace, "name", pod->name,
                                  "uid", pod->uid, key, value));
}

static void add_pod(const DeviceCheckpoint *checkpoint, const PodDeviceInfo *pod, json_t *rows) {
        FOREACH_ITEM(allocation, pod->allocations)
                add_holder(rows, "plugin", allocation->resource, allocation->ids, pod, "container",
                           allocation->container);
        FOREACH_ITEM(entry, pod->claims) {
                const ClaimInfo *claim = claim_info_find(checkpoint, entry->value);

                if (claim)
                        FOREACH_TAILQ(driver, &claim->drivers, drivers)
                                add_holder(rows, "dra", driver->name, driver->devices, pod, "claim",
                                           claim->name);
        }
}

static json_t *list_providers(const DeviceCheckpoint *checkpoint, const DevicePlugins *plugins,
                              const DraDrivers *dra) {
        json_t *all = json_array();

        FOREACH_ITEM(resource, checkpoint->resources) {
                const DevicePlugin *plugin = device_plugins_find(plugins, *resource);

                json_append(&all, json_pack("{s:s, s:s, s:b}", "source", "plugin", "name", *resource,
                                            "connected", plugin && plugin->is_connected));
        }
        /* Of a driver with several instances, list the one that gets the calls. */
        FOREACH_LIST(driver, &dra->list, drivers)
                if ((dra_drivers_find(dra, driver->name) ?: driver) == driver)
                        json_append(&all, json_pack("{s:s, s:s, s:b}", "source", "dra", "name", driver->name,
                                                    "connected", driver->socket != NULL));
        return all;
}

json_t *device_report(const DeviceCheckpoint *checkpoint, const DevicePlugins *plugins,
                      const DraDrivers *dra) {
        _cleanup_json_ json_t *rows = json_object(), *items = json_array();

        FOREACH_LIST(plugin, &plugins->list, plugins)
                FOREACH_JSON_MEMBER(key, value, plugin->health)
                        (void) json_object_set_new(row_for(rows, "plugin", plugin->resource, key), "health",
                                                   json_string(!plugin->is_connected ? "Unknown"
                                                               : json_is_true(value) ? "Healthy"
                                                                                     : "Unhealthy"));
        FOREACH_TAILQ(pod, &checkpoint->pods, pods)
                add_pod(checkpoint, pod, rows);

        FOREACH_JSON_MEMBER(key, value, rows)
                json_append(&items, json_incref(value));
        return json_pack("{s:O, s:o}", "items", items, "providers",
                         list_providers(checkpoint, plugins, dra));
}
