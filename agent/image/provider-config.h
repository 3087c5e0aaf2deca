/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CredentialProviderConfig: which program gives the registry credentials for which images. */
#pragma once

#include "api/schema.h"

typedef enum TokenCacheType {
        TOKEN_CACHE_UNSET,
        TOKEN_CACHE_TOKEN,
        TOKEN_CACHE_SERVICE_ACCOUNT,
} TokenCacheType;

typedef struct TokenAttributes {
        const char *audience; /* NULL if the provider gets no service account token */
        TokenCacheType cache_type;
        OptionalBool require_service_account;
        StringList required_annotations, optional_annotations;
} TokenAttributes;

typedef struct CredentialProvider {
        const char *name, *api_version;
        const char *program; /* its path */
        StringList match_images, arguments;
        StringMap environment;
        usec_t default_cache_duration;
        TokenAttributes token;
        Digest digest; /* of the provider as it is written */
} CredentialProvider;

typedef struct ProviderConfig {
        Arena arena;
        ARRAY(CredentialProvider) providers; /* the items are on the heap */
} ProviderConfig;

/* Reads and checks a file, or the *.json, *.yaml and *.yml files of a directory. Each problem's message
 * starts with its file, line and field, so its path is empty. A program that is missing is a refusal: the
 * other providers still work. Returns NULL after an error. The directory of programs may be NULL, which is
 * an error. */
ProviderConfig *provider_config_load(const char *path, const char *bin_dir, Problems *problems);
ProviderConfig *provider_config_free(ProviderConfig *config);
DEFINE_CLEANUP(ProviderConfig *, provider_config_free)

/* The repository is as image_repository() gives it. */
bool credential_provider_matches(const CredentialProvider *provider, const char *repository);
