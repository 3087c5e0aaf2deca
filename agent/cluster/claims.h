/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gets a pod's PersistentVolumeClaim with its PersistentVolume, or its ResourceClaim. A node may get these
 * objects, but not watch them. */
#pragma once

#include "cluster/context.h"

typedef struct ClaimFetcher {
        sd_event *event;
        ApiClient *api;
        LIST_HEAD(, ClaimFetch) fetches;
} ClaimFetcher;

/* Cancels all fetches, without calling their handlers. */
void claim_fetcher_done(ClaimFetcher *fetcher);

/* As PodSource.fetch_claim. */
int claim_fetch(ClaimFetcher *fetcher, ClaimKind kind, const char *namespace, const char *name,
                ClaimHandler handler, void *userdata, ClaimFetch **handle);
void claim_fetch_cancel(ClaimFetch *fetch);
