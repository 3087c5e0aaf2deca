/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the resource providers share: the checkpoint, its file, and the timer that runs their next sync.
 *
 * Whatever a driver or plugin is asked to do must be on the disk first, so that a restarted agent can finish
 * it or undo it. So a provider changes the checkpoint, calls device_store_mark_changed(), and makes its call
 * in a later sync, once device_store_is_saved(). */
#pragma once

#include "base/work.h"
#include "resource/checkpoint.h"
#include "resource/provider.h"

struct DeviceStore {
        sd_event *event;
        Timer sync;
        DeviceCheckpoint checkpoint;
        char *path;

        bool is_dirty;
        Work *save;
        char *save_text; /* what that work writes */
        Backoff save_backoff;
        int save_error; /* of the last save */
};

/* Loads the checkpoint into a zeroed store, which must not move. A file that cannot be understood is
 * renamed, with a warning, and the store starts empty. */
int device_store_init(DeviceStore *store, sd_event *event, const char *path, Callback sync, void *userdata);
void device_store_done(DeviceStore *store);

/* Runs a sync in the event loop's next turn. */
void device_store_schedule_sync(DeviceStore *store);
/* Schedules a sync, which saves the checkpoint. */
void device_store_mark_changed(DeviceStore *store);
/* For the end of a sync: writes a changed checkpoint on a helper thread. Another sync follows the write. */
void device_store_save(DeviceStore *store);

static inline bool device_store_is_saved(const DeviceStore *store) {
        return !store->is_dirty && !store->save;
}

/* For a pod that has to wait: if the last save failed, returns true and gives that as the pod's reason. */
bool device_store_is_failing(const DeviceStore *store, Error *error);

/* Extends the back-off of a call that has failed, and schedules a sync. */
void device_store_back_off(DeviceStore *store, Backoff *backoff);
/* Whether a back-off is over. If it is not, a sync is scheduled for its end. */
bool device_store_is_due(DeviceStore *store, const Backoff *backoff);
