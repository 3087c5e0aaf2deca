/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/dra-drivers.h"

#include "base/log.h"

#define DRA_METHOD(version, name, response)                                       \
        PLUGIN_METHOD("/k8s.io.kubelet.pkg.apis.dra." version ".DRAPlugin/" name, \
                      node_prepare_resources_request, response)

static const DraMethods known_versions[] = {
        { "v1.DRAPlugin", DRA_METHOD("v1", "NodePrepareResources", node_prepare_resources_response),
          DRA_METHOD("v1", "NodeUnprepareResources", node_unprepare_resources_response) },
        { "v1beta1.DRAPlugin",
          DRA_METHOD("v1beta1", "NodePrepareResources", node_prepare_resources_response),
          DRA_METHOD("v1beta1", "NodeUnprepareResources", node_unprepare_resources_response) },
};

/* Like the kubelet, takes the first version in the driver's list that is known. */
static const DraMethods *choose_methods(const Plugin__PluginInfo *info) {
        for (size_t i = 0; i < info->n_supported_versions; i++)
                for (size_t k = 0; k < ELEMENTSOF(known_versions); k++)
                        if (streq(info->supported_versions[i], known_versions[k].service))
                                return &known_versions[k];
        return NULL;
}

static void driver_free(DraDriver *driver) {
        LIST_REMOVE(driver, drivers);
        dra_health_done(&driver->health);
        grpc_channel_free(driver->channel);
        free(driver->name);
        free(driver->socket);
        free(driver);
}

static void forget_gone_instances(DraDrivers *drivers, const char *name) {
        for (DraDriver *old = LIST_FIRST(&drivers->list), *next; old; old = next) {
                next = LIST_NEXT(old, drivers);
                if (!old->socket && streq(old->name, name))
                        driver_free(old);
        }
}

/* A new instance may not have the fault of the last, so the driver's failed calls are repeated at once. */
static void retry_claims_now(DeviceStore *store, const char *name) {
        FOREACH_TAILQ(claim, &store->checkpoint.claims, claims)
                FOREACH_TAILQ(driver, &claim->drivers, drivers)
                        if (streq(driver->name, name))
                                driver->backoff = (Backoff){};
        device_store_schedule_sync(store);
}

static int on_driver_added(void *userdata, const char *socket, const char *endpoint,
                           const Plugin__PluginInfo *info, Error *error) {
        const DraMethods *methods = choose_methods(info);
        DraDrivers *drivers = userdata;
        DraDriver *driver;
        int r;

        if (!label_value_is_valid(info->name) || isempty(info->name))
                return error_set(error, -EINVAL,
                                 "\"%s\" is no name for a driver; use a domain, such as gpu.example.com",
                                 info->name);
        if (!methods)
                return error_set(error, -EPROTONOSUPPORT,
                                 "driver %s offers neither v1.DRAPlugin nor v1beta1.DRAPlugin; update it",
                                 info->name);

        forget_gone_instances(drivers, info->name);
        driver = malloc(sizeof(DraDriver));
        if (!driver)
                return error_set(error, -ENOMEM, "%m");
        *driver = (DraDriver){ .name = strdup(info->name),
                               .socket = strdup(socket),
                               .channel = grpc_channel_new(drivers->store->event, NULL, NULL),
                               .methods = methods };
        LIST_INSERT_HEAD(&drivers->list, driver, drivers);
        r = driver->name && driver->socket && driver->channel
                    ? grpc_channel_set_path(driver->channel, endpoint)
                    : -ENOMEM;
        if (r < 0) {
                driver_free(driver);
                return error_set(error, r, "cannot use the endpoint \"%s\": %m", info->endpoint);
        }

        log_info("DRA driver %s has registered, with %s.", driver->name, methods->service);
        retry_claims_now(drivers->store, driver->name);
        return 0;
}

static void on_driver_removed(void *userdata, const char *socket) {
        DraDrivers *drivers = userdata;

        FOREACH_LIST(driver, &drivers->list, drivers)
                if (streq(driver->socket, socket)) {
                        log_info("DRA driver %s is no longer at %s.", driver->name, socket);
                        forget_gone_instances(drivers, driver->name);
                        free(TAKE_PTR(driver->socket));
                        dra_health_done(&driver->health);
                        driver->channel = grpc_channel_free(driver->channel);
                        driver->gone_at = clock_monotonic();
                        device_store_schedule_sync(drivers->store);
                }
}

int dra_drivers_init(void *state, const ProviderContext *context, const ResourcePaths *paths) {
        *(DraDrivers *) state = (DraDrivers){ context->store, clock_monotonic() };
        return plugin_registry_add_handler(context->registry, (PluginHandler){ "DRAPlugin", on_driver_added,
                                                                               on_driver_removed, state });
}

void dra_drivers_done(void *state) {
        for (DraDriver *driver = LIST_FIRST(&((DraDrivers *) state)->list), *next; driver; driver = next) {
                next = LIST_NEXT(driver, drivers);
                driver_free(driver);
        }
}

const DraDriver *dra_drivers_find(const DraDrivers *drivers, const char *name) {
        FOREACH_LIST(driver, &drivers->list, drivers)
                if (driver->socket && streq(driver->name, name))
                        return driver;
        return NULL;
}

usec_t dra_drivers_absent_since(const DraDrivers *drivers, const char *name) {
        usec_t since = drivers->started_at;

        FOREACH_LIST(driver, &drivers->list, drivers)
                if (!name || streq(driver->name, name))
                        since = MAX(since, driver->gone_at);
        return name && dra_drivers_find(drivers, name) ? USEC_INFINITY : since;
}
