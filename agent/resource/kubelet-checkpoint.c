/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads which devices a kubelet gave to pods, so that after a change of agent none is given away again or
 * stays prepared. */
#include <sys/stat.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/log.h"
#include "resource/choice.h"
#include "resource/parts.h"

#define CHECKPOINT_BYTES_MAX (64 * MIB)

/* NULL if they cannot be read; the plugin is then asked again. */
static json_t *decode_edits(const char *base64) {
        _cleanup_(arena_done) Arena arena = {};
        Plugin__Allocation *allocation;
        json_t *edits = NULL;
        Error error;
        char *packed;
        size_t size;

        if (isempty(base64) || base64_decode(&arena, base64, &packed, &size) < 0)
                return NULL;
        allocation = plugin__allocation__unpack(NULL, size, (const uint8_t *) packed);
        if (allocation)
                (void) edits_from_allocation(allocation, &edits, &error);
        plugin__allocation__free_unpacked(allocation, NULL);
        return edits;
}

static void import_entry(Ledger *ledger, const json_t *entry, bool is_of_this_boot) {
        const char *uid = json_get_string(entry, "PodUID"),
                   *container = json_get_string(entry, "ContainerName");
        const char *resource = json_get_string(entry, "ResourceName"), *numa_node;
        json_t *pod, *ids, *some;

        if (!uid || !container || !resource)
                return;

        ids = json_array();
        json_object_foreach(json_object_get(entry, "DeviceIDs"), numa_node, some)
                FOREACH_JSON(id, some)
                        if (!json_has_string(ids, json_string_value(id)))
                                json_append(&ids, json_incref(id));

        pod = ledger_pod(ledger, &(Metadata){ "", "", uid });
        allocation_remove(pod, container, resource);
        (void) json_array_append_new(
                json_ensure_array(pod, "allocations"),
                json_build((JsonMembers){
                        { "container", json_string(container) },
                        { "resource", json_string(resource) },
                        { "ids", ids },
                        { "edits",
                          is_of_this_boot ? decode_edits(json_get_string(entry, "AllocResp")) : NULL },
                }));
}

/* Its devices are filled in when a pod joins it. */
static void import_claim(Ledger *ledger, const json_t *state) {
        const char *uid = json_get_string(state, "ClaimUID"), *key;
        _cleanup_json_ json_t *claim =
                json_pack("{s:s, s:s, s:b}", "namespace", json_get_string(state, "Namespace"), "name",
                          json_get_string(state, "ClaimName"), "imported", true);
        json_t *value;

        if (!uid || !claim)
                return;
        json_object_foreach(json_object_get(state, "DriverState"), key, value) {
                (void) json_ensure_array(json_ensure_object(claim, "drivers"), key);
                (void) json_array_append_new(json_ensure_array(claim, "asked"), json_string(key));
        }
        if (!json_object_get(ledger->claims, uid))
                (void) json_object_set(ledger->claims, uid, claim);
        json_object_foreach(json_object_get(state, "PodUIDs"), key, value)
                (void) json_object_set_new(
                        json_ensure_object(ledger_pod(ledger, &(Metadata){ "", "", key }), "claims"),
                        IMPORTED_ENTRY(uid), json_string(uid));
}

/* Its "Data", or NULL unless it is newer than the ledger. */
static json_t *read_checkpoint(const Ledger *ledger, const char *path, bool *ret_is_of_this_boot) {
        _cleanup_json_ json_t *checkpoint = NULL;
        _cleanup_free_ char *text = NULL;
        struct stat theirs, ours;
        json_t *data;

        if (stat(path, &theirs) < 0 || (stat(ledger->path, &ours) == 0 && ours.st_mtime > theirs.st_mtime))
                return NULL;
        *ret_is_of_this_boot = theirs.st_mtime >= (clock_realtime() - clock_monotonic()) / USEC_PER_SEC;

        if (file_read(path, CHECKPOINT_BYTES_MAX, &text, NULL) >= 0)
                checkpoint = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
        data = json_object_get(checkpoint, "Data");
        data = json_is_string(data) ? json_loads(json_string_value(data), JSON_DECODE_INT_AS_REAL, NULL)
                                    : json_incref(data);
        if (!data)
                log_warning("Cannot read %s, so the devices that the kubelet gave out are unknown.", path);
        return data;
}

void kubelet_checkpoint_import(Devices *devices, const char *root_dir) {
        Ledger *ledger = &devices->ledger;
        bool is_of_this_boot = false;
        _cleanup_json_ json_t *claims =
                read_checkpoint(ledger, FILE_PATH("%s/dra_manager_state", root_dir), &(bool){ false });
        _cleanup_json_ json_t *plugins = read_checkpoint(
                ledger, FILE_PATH("%s/kubelet_internal_checkpoint", devices->plugin_dir), &is_of_this_boot);
        const char *resource;
        json_t *ids;

        json_object_foreach(json_object_get(plugins, "RegisteredDevices"), resource, ids)
                if (!json_has_string(ledger->resources, resource))
                        (void) json_array_append_new(ledger->resources, json_string(resource));
        FOREACH_JSON(entry, json_object_get(plugins, "PodDeviceEntries"))
                import_entry(ledger, entry, is_of_this_boot);
        FOREACH_JSON(state, json_object_get(claims, "ClaimInfoStateList"))
                import_claim(ledger, state);
        if (claims || plugins)
                ledger_touch(devices);
}
