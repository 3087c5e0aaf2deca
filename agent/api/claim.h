/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PersistentVolumeClaim in a file, or a StatefulSet's template for one. On a node without a cluster it
 * stands for a local directory. */
#pragma once

#include "api/metadata.h"

typedef struct ClaimSpec {
        StringList access_modes;
        Resources resources;
} ClaimSpec;

extern const Field claim_spec_fields[];

/* "path" is the field path of the spec. */
void claim_spec_validate(const ClaimSpec *spec, const char *path, Problems *problems);
