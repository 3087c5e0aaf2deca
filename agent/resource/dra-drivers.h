/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DRA drivers that have registered on this node. */
#pragma once

#include "plugin/registry.h"
#include "resource/dra-health.h"
#include "resource/store.h"

typedef struct DraMethods {
        const char *service;
        GrpcMethod prepare, unprepare;
} DraMethods;

/* One instance of a driver. During a rolling update there are two of one name. The last instance to go stays
 * in the list, without socket and channel, to record when it went. */
typedef struct DraDriver {
        LIST_ENTRY(DraDriver) drivers;
        char *name, *socket; /* the registration socket */
        GrpcChannel *channel;
        const DraMethods *methods;
        DraHealth health;
        usec_t gone_at;
} DraDriver;

typedef struct DraDrivers {
        DeviceStore *store;
        usec_t started_at;
        LIST_HEAD(, DraDriver) list; /* newest first */
} DraDrivers;

/* These two take a DraDrivers. They serve as the DRA provider's init() and done(). */
int dra_drivers_init(void *state, const ProviderContext *context, const ResourcePaths *paths);
void dra_drivers_done(void *state);

/* The newest registered instance, or NULL. */
const DraDriver *dra_drivers_find(const DraDrivers *drivers, const char *name);

/* See resource_manager_driver_absent_since(). */
usec_t dra_drivers_absent_since(const DraDrivers *drivers, const char *name);
