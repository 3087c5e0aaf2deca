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

/* Keeps a provider's file up to date, from a helper thread. A sync of the store follows each write. The
 * owner sets the first three members and zeroes the rest. */
typedef struct StoreWriter {
        DeviceStore *store;
        const char *path;
        const char *subject; /* what no pod gets while the file cannot be written */

        bool is_dirty;
        Work *work;
        WorkFunction write;
        void *userdata;
        Backoff backoff;
        int error; /* of the last write */
} StoreWriter;

/* Schedules a sync, in which the owner should start the writer if it is due. */
void store_writer_mark_changed(StoreWriter *writer);
bool store_writer_is_due(StoreWriter *writer);
void store_writer_start(StoreWriter *writer, WorkFunction write, void *userdata);
void store_writer_done(StoreWriter *writer);

static inline bool store_writer_is_saved(const StoreWriter *writer) {
        return !writer->is_dirty && !writer->work;
}

/* For a pod that has to wait: if the last write failed, returns true and gives that as the pod's reason. */
bool store_writer_is_failing(const StoreWriter *writer, Error *error);

struct DeviceStore {
        sd_event *event;
        Timer sync;
        DeviceCheckpoint checkpoint;
        char *path;

        StoreWriter writer;
        char *text; /* what the writer is writing */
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
        return store_writer_is_saved(&store->writer);
}

/* Extends the back-off of a call that has failed, and schedules a sync. */
void device_store_back_off(DeviceStore *store, Backoff *backoff);
/* Whether a back-off is over. If it is not, a sync is scheduled for its end. */
bool device_store_is_due(DeviceStore *store, const Backoff *backoff);
