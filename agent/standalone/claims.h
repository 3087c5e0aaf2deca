/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PersistentVolumeClaims of a node without a cluster. Each is a local directory. A file or a
 * StatefulSet's template creates a claim, and only claims_delete() ends one: it outlives its pods and its
 * file. */
#pragma once

#include "standalone/internal.h"

/* Apart from keelet's state, so that it can be a disk of its own, and so that removing keelet leaves it
 * alone. */
#define CLAIMS_DIR "/var/lib/keelet-claims"

typedef struct Claims Claims;

/* Loads the claims' records. NULL when out of memory. */
Claims *claims_new(const Standalone *owner);
Claims *claims_free(Claims *claims);

/* Both add the claims that are new. They fail only for lack of memory. */
int claims_apply_policy(Claims *claims);
int claims_add_from_template(Claims *claims, const json_t *claim);

/* Deletes a claim with its data. -EBUSY while a pod uses it, or a file defines it. With dry_run, this only
 * checks, and lets the file pass. */
int claims_delete(Claims *claims, const char *namespace, const char *name, bool dry_run, Error *error);

/* An array of v1 PersistentVolumeClaims. NULL when out of memory. */
json_t *claims_to_json(const Claims *claims);

/* Fails unless the claim of this name exists in the pod's namespace, and has its directory. */
int claims_check(const Pod *pod, const char *name, Error *error);

/* For the PodSource. The handler gets the claim, and a local PersistentVolume for its directory. */
int claims_fetch(const Pod *pod, ClaimKind kind, const char *name, ClaimHandler handler, void *userdata,
                 ClaimFetch **handle);
void claims_cancel_fetch(const Pod *pod, ClaimFetch *fetch);
