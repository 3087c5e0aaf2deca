/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ResourceClaim of resource.k8s.io/v1, as the API server has it. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

/* Fails unless the pod may use the claim for this entry of its resourceClaims. */
int resource_claim_check(const json_t *claim, const Metadata *pod, const PodResourceClaim *entry,
                         Error *error);

/* What the scheduler allocated: an object with an array of "POOL/DEVICE" for each driver. */
json_t *resource_claim_allocation(const json_t *claim);
