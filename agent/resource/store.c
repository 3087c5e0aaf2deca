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
        store->path = strdup(path);
        store->writer = (StoreWriter){ store, store->path, "a device" };
        return store->path ? timer_init(&store->sync, event, sync, userdata) ?: load(store) : -ENOMEM;
}

void device_store_done(DeviceStore *store) {
        store_writer_done(&store->writer);
        free(store->text);
        device_checkpoint_done(&store->checkpoint);
        timer_done(&store->sync);
        free(store->path);
}

void device_store_schedule_sync(DeviceStore *store) {
        timer_set(&store->sync, 0);
}

void device_store_mark_changed(DeviceStore *store) {
        store_writer_mark_changed(&store->writer);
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

void store_writer_mark_changed(StoreWriter *writer) {
        writer->is_dirty = true;
        device_store_schedule_sync(writer->store);
}

bool store_writer_is_due(StoreWriter *writer) {
        return writer->is_dirty && !writer->work && device_store_is_due(writer->store, &writer->backoff);
}

static int run_writer(void *userdata, Error *error) {
        const StoreWriter *writer = userdata;

        return writer->write(writer->userdata, error);
}

static void on_written(void *userdata, int result, const Error *error) {
        StoreWriter *writer = userdata;

        if (result < 0 && result != writer->error)
                log_warning_errno(result, "Cannot save %s, so no pod gets %s for now: %m", writer->path,
                                  writer->subject);
        if (result < 0) {
                writer->is_dirty = true;
                device_store_back_off(writer->store, &writer->backoff);
        } else
                writer->backoff = (Backoff){};
        writer->error = result;
        device_store_schedule_sync(writer->store);
}

void store_writer_start(StoreWriter *writer, WorkFunction write, void *userdata) {
        int r;

        writer->is_dirty = false;
        writer->write = write;
        writer->userdata = userdata;
        r = work_start(writer->store->event, run_writer, on_written, writer, &writer->work);
        if (r < 0)
                on_written(writer, r, NULL);
}

void store_writer_done(StoreWriter *writer) {
        work_free(writer->work);
}

bool store_writer_is_failing(const StoreWriter *writer, Error *error) {
        if (writer->error < 0)
                error_format(error, writer->error, "cannot save %s: %m", writer->path);
        return writer->error < 0;
}

static int write_file(void *userdata, Error *error) {
        DeviceStore *store = userdata;
        _cleanup_free_ char *text = TAKE_PTR(store->text);

        return text ? file_replace(store->path, text) : -ENOMEM;
}

void device_store_save(DeviceStore *store) {
        if (!store_writer_is_due(&store->writer))
                return;
        free(store->text);
        store->text = device_checkpoint_format(&store->checkpoint);
        store_writer_start(&store->writer, write_file, store);
}
