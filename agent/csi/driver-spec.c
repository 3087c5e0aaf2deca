/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/driver-spec.h"

static const char *name_of(const json_t *object) {
        return json_get_string(json_object_get(object, "metadata"), "name");
}

static void on_object(void *userdata, const json_t *object) {
        CsiDriverSpecs *specs = userdata;

        (void) json_object_set(specs->listing ?: specs->by_name, name_of(object),
                               json_object_get(object, "spec"));
        specs->on_change(specs->userdata);
}

static void on_deleted(void *userdata, const json_t *object) {
        CsiDriverSpecs *specs = userdata;

        (void) json_object_del(specs->by_name, name_of(object));
        specs->on_change(specs->userdata);
}

static void on_listing(void *userdata) {
        json_replace(&((CsiDriverSpecs *) userdata)->listing, json_object());
}

static void on_listed(void *userdata) {
        CsiDriverSpecs *specs = userdata;

        json_replace(&specs->by_name, TAKE_PTR(specs->listing));
        specs->on_change(specs->userdata);
}

int csi_driver_specs_watch(CsiDriverSpecs *specs, sd_event *event, ApiClient *api) {
        static const WatchTarget target = { "/apis/storage.k8s.io/v1/csidrivers", NULL, 100,
                                            .is_optional = true };
        static const WatchHandlers handlers = { on_listing, on_object, on_listed, on_deleted };

        return specs->watch || !api ? 0 : watch_new(event, api, &target, &handlers, specs, &specs->watch);
}

void csi_driver_specs_forget(CsiDriverSpecs *specs) {
        specs->watch = watch_free(specs->watch);
        json_decref(TAKE_PTR(specs->listing));
        json_decref(TAKE_PTR(specs->by_name));
}
