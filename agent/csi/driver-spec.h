/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The specs of the cluster's CSIDriver objects: what each driver wants from the node. */
#pragma once

#include "kube-client/watch.h"
#include "volume/persistent-volume.h"

/* One with only the first two members set is ready for use. */
typedef struct CsiDriverSpecs {
        Callback on_change;
        void *userdata;

        json_t *by_name; /* NULL until the API server has listed them */
        json_t *listing; /* while it does that */
        Watch *watch;
} CsiDriverSpecs;

/* Does nothing if they are watched already, or without a client. */
int csi_driver_specs_watch(CsiDriverSpecs *specs, sd_event *event, ApiClient *api);
void csi_driver_specs_forget(CsiDriverSpecs *specs);

/* Each of these takes NULL for a driver that has no such object. */

static inline bool csi_spec_says(const json_t *spec, const char *field) {
        return json_is_true(json_object_get(spec, field));
}

static inline bool csi_spec_requires_attachment(const json_t *spec) {
        return !json_is_false(json_object_get(spec, "attachRequired"));
}

static inline bool csi_spec_allows_lifecycle(const json_t *spec, bool is_inline) {
        const json_t *modes = json_object_get(spec, "volumeLifecycleModes");

        return json_array_size(modes) == 0 ? !is_inline
                                           : json_has_string(modes, is_inline ? "Ephemeral" : "Persistent");
}

/* Whether the node gives the files of a writable volume to the pod's fsGroup. */
static inline bool csi_spec_allows_fs_group(const json_t *spec, const Storage *storage) {
        const char *policy = json_get_string(spec, "fsGroupPolicy");

        if (streq(policy, "None") || streq(policy, "File"))
                return streq(policy, "File");
        return storage->csi.fs_type &&
               (!storage->csi.handle || storage_has_access_mode(storage, ACCESS_READ_WRITE_ONCE) ||
                storage_has_access_mode(storage, ACCESS_READ_WRITE_ONCE_POD));
}
