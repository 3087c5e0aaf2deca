/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks each image credential provider that matches a container's image, one after the other. A provider with
 * tokenAttributes gets a token of the pod's service account. */
#pragma once

#include "image/registry-auth.h"
#include "pod/source.h"

typedef struct ProviderLookup ProviderLookup;

/* Reads the providers' configuration. *ret is NULL if there is nothing to wait for. Otherwise on_done is
 * called from the event loop, and may free the lookup. Fails only for lack of memory. */
int provider_lookup_start(Pod *pod, const char *image, Callback on_done, void *userdata,
                          ProviderLookup **ret);

/* All of these take NULL. */
ProviderLookup *provider_lookup_free(ProviderLookup *lookup);
bool provider_lookup_is_running(const ProviderLookup *lookup);
/* Appends the credentials that match the image, in the arena. Fails only for lack of memory. */
int provider_lookup_append(const ProviderLookup *lookup, Arena *arena, RegistryCredentials *credentials);
/* Why the first provider that failed did so, in words that the pod's owner may read. NULL if none has. */
const char *provider_lookup_problem(const ProviderLookup *lookup);
/* Whether any credentials may be for the pod's service account alone. */
bool provider_lookup_used_account(const ProviderLookup *lookup);
