/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a pod may use an image that is already on the node. A private image must not serve a pod that
 * could not have pulled it, so an ImagePulledRecord, in the kubelet's format, says which credentials have.
 * Nothing here does I/O. */
#pragma once
#include "config/config.h"
#include "image/registry-auth.h"

#define PULL_RECORD_API_VERSION "kubelet.config.k8s.io/v1beta1"

/* The oldest Secret of a name is forgotten beyond this many. */
#define PULL_RECORD_SECRETS_MAX 100U

/* Whether the policy lets every pod use the image. was_pulled is false for a preloaded image. */
bool pull_verification_exempts(PullVerification policy, const StringList *allowlist, const char *image,
                               bool was_pulled);

/* How a record names a credential from a Secret: by the Secret's identity, and by a hash. NULL when out of
 * memory. */
json_t *pull_record_secret(const RegistryCredential *credential, const char *namespace);

/* Whether the record, which may be NULL, lets a pod use the image by this name. secrets is an array of what
 * pull_record_secret() returns. */
bool pull_record_allows(const json_t *record, const char *image, const json_t *secrets);

/* Who else can repeat a pull. With neither member, nobody is known to. */
typedef struct PullAccess {
        bool is_for_all_pods; /* it needed no credentials, or the node's */
        json_t *secret;       /* see pull_record_secret() */
} PullAccess;

/* Returns a copy of the record, which may be NULL, with a pull added. NULL when out of memory. */
json_t *pull_record_add(const json_t *record, const char *id, const char *image, const PullAccess *access);

/* Whether the two are the same name, once the runtime has completed them. */
bool image_names_equal(const char *a, const char *b);
