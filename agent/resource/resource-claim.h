/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ResourceClaim of resource.k8s.io/v1, as the API server has it. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

/* Whether the pod may use it, as what its entry names. */
int resource_claim_check(const json_t *claim, const Metadata *pod, const PodResourceClaim *entry,
                         Error *error);

/* What was allocated: an object with each driver's "POOL/DEVICE" names. NULL when out of memory. */
json_t *resource_claim_allocation(const json_t *claim);
