/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is stored of devices. */
#include "base/file.h"
#include "base/log.h"
#include "resource/parts.h"

#define LEDGER_VERSION 1
#define LEDGER_BYTES_MAX (64 * MIB)

static int read_ledger(const char *path, json_t **ret) {
        _cleanup_free_ char *text = NULL, *aside = text_printf("%s.damaged", path);
        int r = aside ? file_read(path, LEDGER_BYTES_MAX, &text, NULL) : -ENOMEM;
        _cleanup_json_ json_t *json = r < 0 ? NULL : json_loads(text, 0, NULL);
        int64_t version = json_get_integer(json, "version");

        /* These say nothing about the file. */
        if (r == -ENOMEM || r == -EMFILE || r == -ENFILE)
                return r;

        if (version != LEDGER_VERSION && r != -ENOENT)
                log_warning(
                        "%s %s aside as %s, because %s. Pods run on, but those with a device plugin's devices may now share them; restart those.",
                        rename(path, aside) == 0 ? "Set" : "Failed to set", path, aside,
                        version > LEDGER_VERSION ? "a later release wrote it"
                        : r < 0                  ? "it cannot be read"
                                                 : "it is damaged");
        *ret = version == LEDGER_VERSION ? TAKE_PTR(json) : json_object();
        return 0;
}

/* What drivers set up is gone after a reboot, so they are asked again for the same devices. */
static void forget_answers(Ledger *ledger) {
        const char *key;
        json_t *value;

        json_object_foreach(ledger->claims, key, value)
                (void) json_object_del(value, "prepared");
        json_object_foreach(ledger->pods, key, value)
                FOREACH_JSON(allocation, json_object_get(value, "allocations"))
                        (void) json_object_del(allocation, "edits");
}

int ledger_load(Ledger *ledger, const char *path, const char *boot_id) {
        int r = read_ledger(path, &ledger->json);

        if (r < 0)
                return r;
        ledger->resources = json_ensure_array(ledger->json, "resources");
        ledger->pods = json_ensure_object(ledger->json, "pods");
        ledger->claims = json_ensure_object(ledger->json, "claims");
        if (!streq(json_get_string(ledger->json, "bootID"), boot_id))
                forget_answers(ledger);

        if (!ledger->resources || !ledger->pods || !ledger->claims ||
            json_object_update_new(
                    ledger->json, json_pack("{s:i, s:s}", "version", LEDGER_VERSION, "bootID", boot_id)) < 0)
                return -ENOMEM;
        return text_replace(&ledger->path, path);
}

void ledger_done(Ledger *ledger) {
        work_free(ledger->work);
        free(ledger->saving);
        json_decref(ledger->json);
        free(ledger->path);
}

void ledger_touch(Devices *devices) {
        devices->ledger.is_dirty = true;
        devices_stir(devices);
}

static int save(void *userdata, Error *error) {
        const Ledger *ledger = &((Devices *) userdata)->ledger;

        return file_replace(ledger->path, ledger->saving);
}

static void on_saved(void *userdata, int result, const Error *error) {
        Devices *devices = userdata;
        Ledger *ledger = &devices->ledger;

        if (result < 0 && result != ledger->failure)
                log_warning_errno(result, "Cannot save %s, so no pod gets a device for now: %m",
                                  ledger->path);
        if (result < 0) {
                ledger->is_dirty = true;
                backoff_extend(&ledger->backoff, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        } else
                ledger->backoff = (Backoff){};
        ledger->failure = result;
        free(TAKE_PTR(ledger->saving));
        devices_stir(devices);
}

void ledger_save_if_due(Devices *devices) {
        Ledger *ledger = &devices->ledger;
        int r;

        if (!ledger->is_dirty || ledger->work || !devices_is_due(devices, &ledger->backoff))
                return;

        ledger->is_dirty = false;
        ledger->saving = json_dumps(ledger->json, JSON_COMPACT);
        r = ledger->saving ? work_start(devices->event, save, on_saved, devices, &ledger->work) : -ENOMEM;
        if (r < 0)
                on_saved(devices, r, NULL);
}

Progress ledger_saved(const Ledger *ledger, Error *error) {
        if (!ledger->is_dirty && !ledger->work)
                return PROGRESS_DONE;
        if (ledger->failure < 0) {
                error_format(error, ledger->failure, "cannot save %s: %m", ledger->path);
                return PROGRESS_FAILING;
        }
        return error_set(error, PROGRESS_PENDING, "waiting for the disk");
}

json_t *ledger_pod(Ledger *ledger, const Metadata *pod) {
        json_t *entry = json_ensure_object(ledger->pods, pod->uid);

        /* A kubelet's checkpoint has no names. */
        if (isempty(json_get_string(entry, "name")))
                (void) json_object_update_new(
                        entry, json_pack("{s:s, s:s}", "namespace", pod->namespace, "name", pod->name));
        return entry;
}
