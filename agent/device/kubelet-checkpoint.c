/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads which devices a kubelet gave to pods, so that none is given away again after a change of agent. */
#include <gnutls/gnutls.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "device/choice.h"
#include "device/parts.h"

#define CHECKPOINT_BYTES_MAX (64 * MIB)

/* NULL if they cannot be read; the plugin is then asked again. */
static json_t *decode_edits(const char *base64) {
        gnutls_datum_t packed = {};
        Plugin__Allocation *allocation;
        json_t *edits = NULL;
        Error error;

        if (isempty(base64) ||
            gnutls_base64_decode2(&(gnutls_datum_t){ (unsigned char *) base64, (unsigned) strlen(base64) },
                                  &packed) < 0)
                return NULL;
        allocation = plugin__allocation__unpack(NULL, packed.size, packed.data);
        if (allocation)
                (void) edits_from_allocation(allocation, &edits, &error);
        plugin__allocation__free_unpacked(allocation, NULL);
        gnutls_free(packed.data);
        return edits;
}

static void import_entry(Ledger *ledger, const json_t *entry, bool is_of_this_boot) {
        const char *uid = json_get_string(entry, "PodUID"),
                   *container = json_get_string(entry, "ContainerName");
        const char *resource = json_get_string(entry, "ResourceName"), *numa_node;
        json_t *pod, *ids, *some;

        if (!uid || !container || !resource ||
            allocation_find(json_object_get(ledger->pods, uid), container, resource))
                return;

        ids = json_array();
        json_object_foreach(json_object_get(entry, "DeviceIDs"), numa_node, some)
                FOREACH_JSON(id, some)
                        if (!json_has_string(ids, json_string_value(id)))
                                json_append(&ids, json_incref(id));

        pod = ledger_pod(ledger, &(Metadata){ "", "", uid });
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

void kubelet_checkpoint_import(Devices *devices) {
        FieldPath path = field_path("%s/kubelet_internal_checkpoint", devices->plugin_dir);
        Ledger *ledger = &devices->ledger;
        _cleanup_json_ json_t *checkpoint = NULL;
        _cleanup_free_ char *text = NULL;
        struct stat theirs, ours;
        const char *resource;
        json_t *data, *ids;

        if (stat(path.text, &theirs) < 0 ||
            (stat(ledger->path, &ours) == 0 && ours.st_mtime > theirs.st_mtime))
                return;
        if (file_read(path.text, CHECKPOINT_BYTES_MAX, &text, NULL) < 0 ||
            !(checkpoint = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL))) {
                log_warning("Cannot read %s, so devices that the kubelet gave out may be given again.",
                            path.text);
                return;
        }

        data = json_object_get(checkpoint, "Data");
        json_object_foreach(json_object_get(data, "RegisteredDevices"), resource, ids)
                if (!json_has_string(ledger->resources, resource))
                        (void) json_array_append_new(ledger->resources, json_string(resource));
        FOREACH_JSON(entry, json_object_get(data, "PodDeviceEntries"))
                import_entry(ledger, entry,
                             theirs.st_mtime >= (clock_realtime() - clock_monotonic()) / USEC_PER_SEC);
        ledger_touch(devices);
}
