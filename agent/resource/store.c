/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/store.h"

#include "base/file.h"
#include "base/log.h"
#include "node/identity.h"

#define FILE_BYTES_MAX (64 * MIB)
#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

static int load(DeviceStore *store) {
        _cleanup_free_ char *text = NULL;
        const FilePath aside = file_path("%s.damaged", store->path);
        int parsed, r = file_read(store->path, FILE_BYTES_MAX, &text, NULL);

        /* These errors do not mean that anything is wrong with the file. */
        if (r == -ENOMEM || r == -EMFILE || r == -ENFILE)
                return r;
        parsed = device_checkpoint_parse(&store->checkpoint, strempty(text), identity_read().boot_id);
        if (parsed == -ENOMEM)
                return parsed;

        if (parsed < 0 && r != -ENOENT)
                log_warning(
                        "%s %s aside as %s, because %s. Pods run on, but those with a device plugin's devices may now share them; restart those.",
                        rename(store->path, aside.text) == 0 ? "Set" : "Failed to set", store->path,
                        aside.text,
                        parsed == -EPROTONOSUPPORT ? "a later release wrote it"
                        : r < 0                    ? "it cannot be read"
                                                   : "it is damaged");
        return 0;
}

int device_store_init(DeviceStore *store, sd_event *event, const char *path, Callback sync, void *userdata) {
        store->event = event;
        return timer_init(&store->sync, event, sync, userdata) ?: text_replace(&store->path, path) ?: load(store);
}

void device_store_done(DeviceStore *store) {
        work_free(store->save);
        free(store->save_text);
        device_checkpoint_done(&store->checkpoint);
        timer_done(&store->sync);
        free(store->path);
}

void device_store_schedule_sync(DeviceStore *store) {
        timer_set(&store->sync, 0);
}

void device_store_mark_changed(DeviceStore *store) {
        store->is_dirty = true;
        device_store_schedule_sync(store);
}

void device_store_back_off(DeviceStore *store, Backoff *backoff) {
        backoff_extend(backoff, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        device_store_schedule_sync(store);
}

bool device_store_is_due(DeviceStore *store, const Backoff *backoff) {
        if (backoff->until <= clock_monotonic())
                return true;
        timer_set_no_later(&store->sync, backoff->until);
        return false;
}

static int write_file(void *userdata, Error *error) {
        const DeviceStore *store = userdata;

        return file_replace(store->path, store->save_text);
}

static void on_saved(void *userdata, int result, const Error *error) {
        DeviceStore *store = userdata;

        if (result < 0 && result != store->save_error)
                log_warning_errno(result, "Cannot save %s, so no pod gets a device for now: %m",
                                  store->path);
        if (result < 0) {
                store->is_dirty = true;
                device_store_back_off(store, &store->save_backoff);
        } else
                store->save_backoff = (Backoff){};
        store->save_error = result;
        free(TAKE_PTR(store->save_text));
        device_store_schedule_sync(store);
}

void device_store_save(DeviceStore *store) {
        int r;

        if (!store->is_dirty || store->save || !device_store_is_due(store, &store->save_backoff))
                return;

        store->is_dirty = false;
        store->save_text = device_checkpoint_format(&store->checkpoint);
        r = store->save_text ? work_start(store->event, write_file, on_saved, store, &store->save) : -ENOMEM;
        if (r < 0)
                on_saved(store, r, NULL);
}

bool device_store_is_failing(const DeviceStore *store, Error *error) {
        if (store->save_error < 0)
                error_format(error, store->save_error, "cannot save %s: %m", store->path);
        return store->save_error < 0;
}
