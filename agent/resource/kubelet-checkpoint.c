/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/kubelet-checkpoint.h"

#include <sys/stat.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/log.h"
#include "resource/edits.h"

#define CHECKPOINT_BYTES_MAX (64 * MIB)

/* Decodes the plugin's stored answer to Allocate. NULL if it is unreadable; the plugin is asked again. */
static json_t *decode_edits(const char *base64) {
        _cleanup_(arena_done) Arena arena = {};
        Plugin__ContainerAllocateResponse *response;
        json_t *edits = NULL;
        char *packed;
        size_t size;

        if (isempty(base64) || base64_decode(&arena, base64, &packed, &size) < 0)
                return NULL;
        response = plugin__container_allocate_response__unpack(NULL, size, (const uint8_t *) packed);
        if (response)
                (void) edits_from_allocate_response(response, &edits, &(Error){});
        plugin__container_allocate_response__free_unpacked(response, NULL);
        return edits;
}

static int import_allocation(DeviceCheckpoint *checkpoint, const json_t *entry, bool is_of_this_boot) {
        const char *uid = json_get_string(entry, "PodUID"),
                   *container = json_get_string(entry, "ContainerName");
        const char *resource = json_get_string(entry, "ResourceName");
        _cleanup_json_ json_t *ids = json_array();
        DeviceAllocation *allocation;
        PodDeviceInfo *pod;

        if (!uid || !container || !resource)
                return 0;

        /* A device that is near several NUMA nodes is listed under each. */
        FOREACH_JSON_MEMBER(numa_node, node_ids, json_object_get(entry, "DeviceIDs"))
                FOREACH_JSON(id, node_ids)
                        if (!json_has_string(ids, json_string_value(id)))
                                json_append(&ids, json_incref(id));

        pod = pod_device_info_add(checkpoint, &(Metadata){ .uid = uid });
        allocation = pod ? device_allocation_add(pod, container, resource, ids) : NULL;
        if (allocation && is_of_this_boot)
                allocation->edits = decode_edits(json_get_string(entry, "AllocResp"));
        return allocation ? 0 : -ENOMEM;
}

static int import_claim(DeviceCheckpoint *checkpoint, const json_t *state) {
        const Metadata names = { json_get_string(state, "ClaimName"), json_get_string(state, "Namespace"),
                                 json_get_string(state, "ClaimUID") };

        if (!names.uid || !names.namespace || !names.name)
                return 0;
        if (!claim_info_find(checkpoint, names.uid)) {
                ClaimInfo *claim = claim_info_add(checkpoint, &names);

                /* This takes only the drivers' names. Their devices follow when a pod adds the claim. */
                if (!claim || claim_info_set_devices(claim, json_object_get(state, "DriverState")) < 0)
                        return -ENOMEM;
                claim->is_imported = true;
                FOREACH_TAILQ(driver, &claim->drivers, drivers)
                        driver->stage = CLAIM_STAGE_ASKED;
        }

        FOREACH_JSON_MEMBER(pod_uid, value, json_object_get(state, "PodUIDs")) {
                PodDeviceInfo *pod = pod_device_info_add(checkpoint, &(Metadata){ .uid = pod_uid });
                _cleanup_free_ char *name = text_printf(IMPORTED_CLAIM_PREFIX "%s", names.uid);

                if (!pod || !name || pod_device_info_add_claim(pod, name, names.uid) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* Returns the "Data" of a kubelet's checkpoint, or NULL if there is nothing to import. */
static json_t *read_checkpoint(const DeviceStore *store, const char *path, bool *ret_is_of_this_boot) {
        _cleanup_json_ json_t *checkpoint = NULL;
        _cleanup_free_ char *text = NULL;
        struct stat theirs, ours;
        json_t *data;

        if (stat(path, &theirs) < 0 || (stat(store->path, &ours) == 0 && ours.st_mtime > theirs.st_mtime))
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

int kubelet_checkpoint_import(DeviceStore *store, const ResourcePaths *paths) {
        bool is_of_this_boot = false;
        _cleanup_json_ json_t *claims =
                read_checkpoint(store, FILE_PATH("%s/dra_manager_state", paths->root), &(bool){ false });
        _cleanup_json_ json_t *plugins = read_checkpoint(
                store, FILE_PATH("%s/kubelet_internal_checkpoint", paths->plugins), &is_of_this_boot);
        int r = 0;

        FOREACH_JSON_MEMBER(resource, ids, json_object_get(plugins, "RegisteredDevices"))
                r = r ?: device_checkpoint_add_resource(&store->checkpoint, resource);
        FOREACH_JSON(entry, json_object_get(plugins, "PodDeviceEntries"))
                r = r ?: import_allocation(&store->checkpoint, entry, is_of_this_boot);
        FOREACH_JSON(state, json_object_get(claims, "ClaimInfoStateList"))
                r = r ?: import_claim(&store->checkpoint, state);
        if (claims || plugins)
                device_store_mark_changed(store);
        return r;
}
