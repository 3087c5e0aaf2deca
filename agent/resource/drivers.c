/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DRA drivers that have registered. */
#include "base/log.h"
#include "resource/parts.h"

#define CALL_TIMEOUT_USEC (45 * USEC_PER_SEC)

#define DRA_METHODS(version)                                                  \
        {                                                                     \
                version ".DRAPlugin",                                         \
                        PLUGIN_METHOD("/k8s.io.kubelet.pkg.apis.dra." version \
                                      ".DRAPlugin/NodePrepareResources",      \
                                      claims, prepare_response),              \
                        PLUGIN_METHOD("/k8s.io.kubelet.pkg.apis.dra." version \
                                      ".DRAPlugin/NodeUnprepareResources",    \
                                      claims, unprepare_response)             \
        }

typedef struct DraMethods {
        const char *service;
        GrpcMethod prepare, unprepare;
} DraMethods;

static const DraMethods *choose_methods(const Plugin__Info *info) {
        static const DraMethods known[] = { DRA_METHODS("v1"), DRA_METHODS("v1beta1") };

        for (size_t i = 0; i < info->n_versions; i++)
                for (size_t k = 0; k < ELEMENTSOF(known); k++)
                        if (streq(info->versions[i], known[k].service))
                                return &known[k];
        return NULL;
}

static void driver_free(Driver *driver) {
        LIST_REMOVE(driver, drivers);
        grpc_channel_free(driver->channel);
        free(driver->name);
        free(driver->socket);
        free(driver);
}

static void forget_gone(Devices *devices, const char *name) {
        for (Driver *old = LIST_FIRST(&devices->drivers), *next; old; old = next) {
                next = LIST_NEXT(old, drivers);
                if (!old->socket && streq(old->name, name))
                        driver_free(old);
        }
}

int drivers_add(Devices *devices, const char *socket, const Plugin__Info *info, Error *error) {
        const DraMethods *methods = choose_methods(info);
        Driver *driver;
        int r;

        if (!label_value_is_valid(info->name) || isempty(info->name))
                return error_set(error, -EINVAL,
                                 "\"%s\" is no name for a driver; use a domain, such as gpu.example.com",
                                 info->name);
        if (!methods)
                return error_set(error, -EPROTONOSUPPORT,
                                 "driver %s offers neither v1.DRAPlugin nor v1beta1.DRAPlugin; update it",
                                 info->name);

        forget_gone(devices, info->name);
        driver = malloc(sizeof(Driver));
        if (!driver)
                return error_set(error, -ENOMEM, "%m");
        *driver = (Driver){ .name = strdup(info->name),
                            .socket = strdup(socket),
                            .channel = grpc_channel_new(devices->event, NULL, NULL),
                            .methods = methods };
        LIST_INSERT_HEAD(&devices->drivers, driver, drivers);
        r = driver->name && driver->socket && driver->channel
                    ? grpc_channel_set_path(driver->channel,
                                            isempty(info->endpoint) ? socket : info->endpoint)
                    : -ENOMEM;
        if (r < 0) {
                driver_free(driver);
                return error_set(error, r, "cannot use the endpoint \"%s\": %m", info->endpoint);
        }

        log_info("DRA driver %s has registered, with %s.", driver->name, methods->service);
        claims_retry_now(devices, driver->name);
        devices_stir(devices);
        return 0;
}

void drivers_remove(Devices *devices, const char *socket) {
        Driver *driver;

        LIST_FOREACH(driver, &devices->drivers, drivers)
                if (streq(driver->socket, socket)) {
                        log_info("DRA driver %s is no longer at %s.", driver->name, socket);
                        forget_gone(devices, driver->name);
                        free(TAKE_PTR(driver->socket));
                        driver->channel = grpc_channel_free(driver->channel);
                        driver->gone_at = clock_monotonic();
                        devices_stir(devices);
                }
}

void drivers_done(Devices *devices) {
        for (Driver *driver = LIST_FIRST(&devices->drivers), *next; driver; driver = next) {
                next = LIST_NEXT(driver, drivers);
                driver_free(driver);
        }
}

const Driver *driver_find(const Devices *devices, const char *name) {
        const Driver *driver;

        LIST_FOREACH(driver, &devices->drivers, drivers)
                if (driver->socket && streq(driver->name, name))
                        return driver;
        return NULL;
}

usec_t devices_driver_absent_since(const Devices *devices, const char *name) {
        usec_t since = devices->started;
        const Driver *driver;

        LIST_FOREACH(driver, &devices->drivers, drivers)
                if (!name || streq(driver->name, name))
                        since = MAX(since, driver->gone_at);
        return name && driver_find(devices, name) ? USEC_INFINITY : since;
}

int driver_call(const Driver *driver, bool prepares, const Plugin__Claim *claim, GrpcHandler handler,
                void *userdata, GrpcCall **handle) {
        Plugin__Claims request = PLUGIN__CLAIMS__INIT;

        request.claims = (Plugin__Claim **) &claim;
        request.n_claims = 1;
        return grpc_call(driver->channel, prepares ? &driver->methods->prepare : &driver->methods->unprepare,
                         &request, CALL_TIMEOUT_USEC, handler, userdata, handle);
}
