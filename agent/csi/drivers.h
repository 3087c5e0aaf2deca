/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CSI drivers that have registered on the node, and what each says of the node. */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "csi/table.h"
#include "plugin/registry.h"

typedef struct CsiDriver {
        LIST_ENTRY(CsiDriver) drivers;
        struct CsiDrivers *owner;
        char *name;
        char *socket;         /* of its registration; NULL once it has gone */
        GrpcChannel *channel; /* it outlasts the registration, so that calls under way can end */

        /* From NodeGetInfo. */
        char *node_id;       /* NULL until the driver has answered, and once it has gone */
        json_t *topology;    /* labels for the Node */
        int64_t max_volumes; /* 0 for no limit */
        char *problem;       /* why the driver has not answered */
        GrpcCall *call;
        Timer retry;
        Backoff backoff;

        /* How long the operations on its volumes took: those that succeeded, and those that failed. They
         * have operation_bounds. */
        Histogram durations[CSI_ACTION_COUNT][2];
} CsiDriver;

typedef struct CsiDrivers {
        sd_event *event;
        /* Called when a driver has registered, has answered NodeGetInfo, or has gone. */
        void (*on_change)(void *userdata, const CsiDriver *driver);
        void *userdata;
        LIST_HEAD(, CsiDriver) list; /* also those that have gone since keelet started */
} CsiDrivers;

/* The caller has set the first three members. */
int csi_drivers_listen(CsiDrivers *drivers, PluginRegistry *registry);
void csi_drivers_done(CsiDrivers *drivers);

/* NULL unless the driver is registered. */
const CsiDriver *csi_drivers_find(const CsiDrivers *drivers, const char *name);

/* A driver that has never registered is left out. */
void csi_drivers_add_duration(CsiDrivers *drivers, const char *name, CsiAction action, bool failed,
                              usec_t duration);
