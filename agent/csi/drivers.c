/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/drivers.h"

#include "base/log.h"
#include "csi/protocol.h"
#include "volume/csi-paths.h"

#define INFO_RETRY_LIMIT_USEC USEC_PER_MINUTE

static const GrpcMethod get_info = CSI_METHOD("NodeGetInfo", empty, node_get_info_response);

static void retry_later(CsiDriver *driver, const char *problem) {
        if (!streq(driver->problem, problem))
                log_warning("CSI driver %s has not answered NodeGetInfo, trying again: %s", driver->name,
                            problem);
        (void) text_replace(&driver->problem, problem);
        timer_set(&driver->retry,
                  backoff_extend_jittered(&driver->backoff, PLUGIN_RETRY_FIRST_USEC, INFO_RETRY_LIMIT_USEC));
}

static void on_info(void *userdata, const GrpcReply *reply) {
        const Csi__NodeGetInfoResponse *info = reply->response;
        CsiDriver *driver = userdata;

        if (!info || isempty(info->node_id)) {
                retry_later(driver, info ? "it gave no node id" : reply->message);
                return;
        }
        if (text_replace(&driver->node_id, info->node_id) < 0) {
                retry_later(driver, strerror(ENOMEM));
                return;
        }

        free(TAKE_PTR(driver->problem));
        driver->max_volumes = CLAMP(info->max_volumes_per_node, 0, INT32_MAX);
        json_replace(&driver->topology, json_object());
        for (size_t i = 0; info->accessible_topology && i < info->accessible_topology->n_segments; i++) {
                const Csi__Topology__SegmentsEntry *segment = info->accessible_topology->segments[i];

                (void) json_object_set_new(driver->topology, segment->key, json_text(segment->value));
        }
        driver->owner->on_change(driver->owner->userdata, driver);
}

static void request_info(void *userdata) {
        CsiDriver *driver = userdata;

        if (grpc_call(driver->channel, &get_info, &(Csi__Empty) CSI__EMPTY__INIT, CSI_TIMEOUT_USEC, on_info,
                      driver, &driver->call) < 0)
                retry_later(driver, strerror(ENOMEM));
}

static void forget_registration(CsiDriver *driver) {
        driver->call = grpc_call_cancel(driver->call);
        driver->backoff = (Backoff){};
        free(TAKE_PTR(driver->socket));
        free(TAKE_PTR(driver->node_id));
        free(TAKE_PTR(driver->problem));
        json_decref(TAKE_PTR(driver->topology));
}

static CsiDriver *driver_free(CsiDriver *driver) {
        LIST_REMOVE(driver, drivers);
        forget_registration(driver);
        grpc_channel_free(driver->channel);
        timer_done(&driver->retry);
        free(driver->name);
        return mfree(driver);
}

static CsiDriver *ensure_driver(CsiDrivers *drivers, const char *name) {
        CsiDriver *driver;

        FOREACH_LIST(known, &drivers->list, drivers)
                if (streq(known->name, name))
                        return known;

        driver = NEW(CsiDriver, .owner = drivers, .name = strdup(name));
        if (!driver)
                return NULL;
        LIST_INSERT_HEAD(&drivers->list, driver, drivers);
        if (!driver->name || timer_init(&driver->retry, drivers->event, request_info, driver) < 0)
                return driver_free(driver);
        return driver;
}

static bool offers_version_1(const Plugin__PluginInfo *info) {
        for (size_t i = 0; i < info->n_supported_versions; i++)
                if (startswith(info->supported_versions[i], "1.") ||
                    startswith(info->supported_versions[i], "v1."))
                        return true;
        return false;
}

static int on_added(void *userdata, const char *socket, const char *endpoint, const Plugin__PluginInfo *info,
                    Error *error) {
        CsiDrivers *drivers = userdata;
        CsiDriver *driver;
        int r;

        if (!csi_driver_name_is_valid(info->name))
                return error_set(error, -EINVAL,
                                 "\"%s\" is no name for a driver; use a domain, such as disk.example.com",
                                 info->name);
        if (!offers_version_1(info))
                return error_set(error, -EPROTONOSUPPORT,
                                 "driver %s offers no version 1.x of CSI; update it", info->name);

        driver = ensure_driver(drivers, info->name);
        if (!driver)
                return error_set(error, -ENOMEM, "%m");
        if (driver->socket)
                return error_set(error, -EEXIST, "driver %s has already registered at %s", driver->name,
                                 driver->socket);

        /* The old connection may lead to an instance that hangs. */
        grpc_channel_free(driver->channel);
        driver->channel = grpc_channel_new(drivers->event, NULL, NULL);
        r = driver->channel ? grpc_channel_set_path(driver->channel, endpoint)
                                      ?: text_replace(&driver->socket, socket)
                            : -ENOMEM;
        if (r < 0)
                return error_set(error, r, "cannot use the endpoint \"%s\": %m", endpoint);

        log_info("CSI driver %s has registered.", driver->name);
        request_info(driver);
        drivers->on_change(drivers->userdata, driver);
        return 0;
}

static void on_removed(void *userdata, const char *socket) {
        CsiDrivers *drivers = userdata;

        FOREACH_LIST(driver, &drivers->list, drivers)
                if (streq(driver->socket, socket)) {
                        log_info("CSI driver %s is no longer at %s.", driver->name, socket);
                        timer_set(&driver->retry, USEC_INFINITY);
                        forget_registration(driver);
                        drivers->on_change(drivers->userdata, driver);
                }
}

int csi_drivers_listen(CsiDrivers *drivers, PluginRegistry *registry) {
        return plugin_registry_add_handler(registry,
                                           (PluginHandler){ "CSIPlugin", on_added, on_removed, drivers });
}

void csi_drivers_done(CsiDrivers *drivers) {
        for (CsiDriver *driver = LIST_FIRST(&drivers->list), *next; driver; driver = next) {
                next = LIST_NEXT(driver, drivers);
                driver_free(driver);
        }
}

const CsiDriver *csi_drivers_find(const CsiDrivers *drivers, const char *name) {
        FOREACH_LIST(driver, &drivers->list, drivers)
                if (driver->socket && streq(driver->name, name))
                        return driver;
        return NULL;
}

void csi_drivers_add_duration(CsiDrivers *drivers, const char *name, CsiAction action, bool failed,
                              usec_t duration) {
        FOREACH_LIST(driver, &drivers->list, drivers)
                if (streq(driver->name, name))
                        histogram_add(&driver->durations[action][failed], operation_bounds, duration);
}
