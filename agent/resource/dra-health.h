/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one DRA driver says about the health of its devices, in its NodeWatchResources stream. */
#pragma once
#include "resource/store.h"

/* It starts zeroed, and must not move. */
typedef struct DraHealth {
        DeviceStore *store;
        GrpcCall *call;
        Backoff retry;
        bool is_unsupported;
        json_t *devices;  /* maps "POOL/DEVICE" to the "health" and "message" of a ResourceHealth */
        json_t *expiries; /* maps the same to when the report ends */
} DraHealth;

/* Opens the stream if it is not open, and forgets the reports that have expired. */
void dra_health_sync(DraHealth *health, DeviceStore *store, GrpcChannel *channel);
/* Zeroes it. Call it before the channel is freed. */
void dra_health_done(DraHealth *health);

/* NULL if the device's health is unknown. */
const json_t *dra_health_find(const DraHealth *health, const char *pool, const char *device);
