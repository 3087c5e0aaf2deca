/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each device that the node knows of, and who holds it. */
#include "resource/parts.h"

/* Added if need be. */
static json_t *row_for(json_t *rows, const char *source, const char *provider, const char *id) {
        _cleanup_free_ char *key = text_printf("%s %s %s", source, provider, id);

        if (key && !json_object_get(rows, key))
                (void) json_object_set_new(rows, key,
                                           json_pack("{s:s, s:s, s:s, s:s, s:[]}", "source", source,
                                                     "provider", provider, "id", id, "health", "Unknown",
                                                     "holders"));
        return key ? json_object_get(rows, key) : NULL;
}

static int add_holder(json_t *row, const char *uid, const json_t *pod, const char *key, const char *value) {
        return json_array_append_new(json_object_get(row, "holders"),
                                     json_pack("{s:s*, s:s*, s:s, s:s*}", "namespace",
                                               json_get_string(pod, "namespace"), "name",
                                               json_get_string(pod, "name"), "uid", uid, key, value));
}

static int add_pod(const Ledger *ledger, const char *uid, const json_t *pod, json_t *rows) {
        json_t *claim_uid, *ids;
        const char *entry, *driver;
        int r = 0;

        FOREACH_JSON(allocation, json_object_get(pod, "allocations"))
                FOREACH_JSON(id, json_object_get(allocation, "ids"))
                        r |= add_holder(row_for(rows, "plugin",
                                                strempty(json_get_string(allocation, "resource")),
                                                strempty(json_string_value(id))),
                                        uid, pod, "container", json_get_string(allocation, "container"));

        json_object_foreach(json_object_get(pod, "claims"), entry, claim_uid) {
                const json_t *claim = json_object_get(ledger->claims, json_string_value(claim_uid));

                json_object_foreach(json_object_get(claim, "drivers"), driver, ids)
                        FOREACH_JSON(id, ids)
                                r |= add_holder(
                                        row_for(rows, "dra", driver, strempty(json_string_value(id))), uid,
                                        pod, "claim", json_get_string(claim, "name"));
        }
        return r;
}

static json_t *providers(const Devices *devices) {
        json_t *all = json_array();
        const Driver *driver;

        FOREACH_JSON(resource, devices->ledger.resources) {
                const Plugin *plugin = plugin_find(devices, json_string_value(resource));

                json_append(&all, json_pack("{s:s, s:O, s:b}", "source", "plugin", "name", resource,
                                            "connected", plugin && plugin->is_up));
        }
        LIST_FOREACH(driver, &devices->drivers, drivers)
                if (!driver_find(devices, driver->name) || driver_find(devices, driver->name) == driver)
                        json_append(&all, json_pack("{s:s, s:s, s:b}", "source", "dra", "name", driver->name,
                                                    "connected", driver->socket != NULL));
        return all;
}

json_t *devices_report(const Devices *devices) {
        _cleanup_json_ json_t *rows = json_object(), *items = json_array();
        const Plugin *plugin;
        const char *key;
        json_t *value;
        int r = 0;

        LIST_FOREACH(plugin, &devices->plugins, plugins)
                json_object_foreach(plugin->health, key, value)
                        r |= json_object_set_new(row_for(rows, "plugin", plugin->resource, key), "health",
                                                 json_string(!plugin->is_up        ? "Unknown"
                                                             : json_is_true(value) ? "Healthy"
                                                                                   : "Unhealthy"));
        json_object_foreach(devices->ledger.pods, key, value)
                r |= add_pod(&devices->ledger, key, value, rows);

        json_object_foreach(rows, key, value)
                json_append(&items, json_incref(value));
        return r < 0 ? NULL : json_pack("{s:O, s:o}", "items", items, "providers", providers(devices));
}
