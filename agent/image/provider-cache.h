/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs image credential providers, and keeps their responses for as long as they allow. Requests that are
 * alike share one run. */
#pragma once

#include "base/error.h"
#include "base/timer.h"
#include "image/provider-config.h"

#define PROVIDER_TIMEOUT_USEC USEC_PER_MINUTE

/* A zeroed ProviderCache is empty. It must not move in memory. */
typedef struct ProviderCache {
        LIST_HEAD(, ProviderCacheEntry) entries;
} ProviderCache;

typedef struct ProviderRequest {
        const CredentialProvider *provider;
        const char *repository; /* as image_repository() gives it */

        /* Set if the provider gets a token of the pod's service account. */
        const json_t *account; /* the ServiceAccount */
        const char *pod_uid, *token;
        usec_t token_lifetime;
} ProviderRequest;

/* Gets the response's "auth", of which it may take a reference, or else an error that names the provider and
 * quotes nothing that it printed. It may start and cancel any call. */
typedef void (*ProviderHandler)(void *userdata, json_t *auth, const Error *error);

/* One caller's wait for a run. It must not move in memory meanwhile. A zeroed ProviderCall is idle. */
typedef struct ProviderCall {
        ProviderHandler handler;
        void *userdata;

        struct ProviderCacheEntry *entry;
        LIST_ENTRY(ProviderCall) calls;
} ProviderCall;

/* The cached "auth" that serves the request, or NULL. */
json_t *provider_cache_find(const ProviderCache *cache, const ProviderRequest *request);

/* Runs the provider, or joins a run. Keeps no pointer into the request. After a failure, the handler is not
 * called. */
int provider_call_start(ProviderCache *cache, sd_event *event, const ProviderRequest *request,
                        ProviderCall *call, Error *error);
/* The run goes on, since its response can serve the next pull. */
void provider_call_cancel(ProviderCall *call);

/* All calls must have ended or been cancelled. */
void provider_cache_done(ProviderCache *cache);

/* Whether the ServiceAccount has each annotation that the provider requires. */
bool provider_accepts_account(const CredentialProvider *provider, const json_t *account);
