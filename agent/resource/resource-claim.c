/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/resource-claim.h"

static bool is_reserved_for(const json_t *status, const char *uid) {
        FOREACH_JSON(user, json_object_get(status, "reservedFor"))
                if (streq(json_get_string(user, "uid"), uid))
                        return true;
        return false;
}

int resource_claim_check(const json_t *claim, const Metadata *pod, const PodResourceClaim *entry,
                         Error *error) {
        const json_t *metadata = json_object_get(claim, "metadata"),
                     *status = json_object_get(claim, "status");
        const char *name = json_get_string(metadata, "name");

        if (!name || !json_get_string(metadata, "uid"))
                return error_set(error, -EBADMSG, "the API server sent no ResourceClaim for \"%s\"",
                                 entry->name);
        if (entry->template_name && !metadata_is_controlled_by(metadata, pod->uid))
                return error_set(error, -EPERM, "ResourceClaim %s was not made for this pod; delete it",
                                 name);
        if (!json_object_get(status, "allocation"))
                return error_set(
                        error, -EAGAIN,
                        "ResourceClaim %s is not allocated; leave out nodeName, so that the scheduler allocates it",
                        name);
        if (!is_reserved_for(status, pod->uid))
                return error_set(error, -EPERM, "ResourceClaim %s is not reserved for this pod", name);
        return 0;
}

json_t *resource_claim_allocation(const json_t *claim) {
        const json_t *allocation = json_object_get(json_object_get(claim, "status"), "allocation");
        json_t *drivers = json_object();

        FOREACH_JSON(result, json_object_get(json_object_get(allocation, "devices"), "results"))
                (void) json_array_append_new(
                        json_ensure_array(drivers, strempty(json_get_string(result, "driver"))),
                        json_sprintf("%s/%s", strempty(json_get_string(result, "pool")),
                                     strempty(json_get_string(result, "device"))));
        return drivers;
}
