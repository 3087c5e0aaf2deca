/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/log.h"
#include "node/identity.h"
#include "resource/parts.h"

static void drop_departed(Devices *devices) {
        const char *uid;
        json_t *pod;
        void *next;

        json_object_foreach_safe(devices->ledger.pods, next, uid, pod)
                if (json_object_get(pod, "leaving") &&
                    claims_progress(devices, pod, &(Error){}) == PROGRESS_DONE) {
                        (void) json_object_del(devices->ledger.pods, uid);
                        ledger_touch(devices);
                }
}

static void tend(void *userdata) {
        Devices *devices = userdata;

        claims_tend(devices);
        drop_departed(devices);
        errands_tend(devices);
        ledger_save_if_due(devices);
        devices->on_change(devices->userdata);
}

bool devices_are_held_by(const Devices *devices, const char *pod_uid) {
        return json_object_get(devices->ledger.pods, pod_uid);
}

Progress devices_release(Devices *devices, const char *pod_uid, Error *error) {
        json_t *pod = json_object_get(devices->ledger.pods, pod_uid);
        Progress progress;

        errands_cancel(devices, pod_uid);
        if (!pod)
                return PROGRESS_DONE;
        if (!json_object_get(pod, "leaving")) {
                (void) json_object_set_new(pod, "leaving", json_true());
                (void) json_object_del(pod, "allocations");
                ledger_touch(devices);
        }
        error_format(error, 0, "releasing its devices");
        progress = claims_progress(devices, pod, error);
        return progress == PROGRESS_DONE ? PROGRESS_PENDING : progress;
}

void devices_release_strays(Devices *devices, bool (*is_present)(const char *pod_uid, void *userdata),
                            void *userdata) {
        const char *uid;
        json_t *pod;

        json_object_foreach(devices->ledger.pods, uid, pod)
                if (!is_present(uid, userdata))
                        (void) devices_release(devices, uid, &(Error){});
}

json_t *devices_edits(const Devices *devices, const PodSpec *spec, const ContainerSpec *container) {
        const json_t *pod = json_object_get(devices->ledger.pods, spec->metadata.uid);
        _cleanup_json_ json_t *edits = json_object();

        FOREACH_JSON(allocation, json_object_get(pod, "allocations"))
                if (streq(json_get_string(allocation, "container"), container->name) &&
                    edits_merge(edits, json_object_get(allocation, "edits")) < 0)
                        return NULL;
        return claims_add_edits(devices, pod, container, edits) < 0 ? NULL : json_deep_copy(edits);
}

Devices *devices_free(Devices *devices) {
        if (!devices)
                return NULL;

        errands_cancel(devices, NULL);
        claims_done(devices);
        drivers_done(devices);
        registry_free(devices->registry);
        plugins_done(devices);
        ledger_done(&devices->ledger);
        timer_done(&devices->timer);
        free(devices->plugin_dir);
        free(devices);
        return NULL;
}
DEFINE_CLEANUP(Devices *, devices_free)

int devices_new(sd_event *event, const DevicePaths *paths, TimerHandler on_change, void *userdata,
                Devices **ret) {
        _cleanup_(devices_freep) Devices *devices = malloc(sizeof(Devices));
        int r;

        if (!devices)
                return -ENOMEM;
        *devices = (Devices){ event, on_change, userdata, .started = clock_monotonic() };
        r = timer_init(&devices->timer, event, tend, devices)
                    ?: text_replace(&devices->plugin_dir, paths->plugins);
        r = r ?: ledger_load(&devices->ledger, paths->ledger, identity_read().boot_id);
        r = r ?: registry_new(devices, paths->registry, &devices->registry);
        if (r < 0)
                return r;

        kubelet_checkpoint_import(devices, paths->root);
        r = plugins_listen(devices);
        if (r < 0)
                log_warning_errno(r, "Cannot listen in %s, so no device plugin can register: %m",
                                  paths->plugins);

        devices_stir(devices);
        *ret = TAKE_PTR(devices);
        return 0;
}
