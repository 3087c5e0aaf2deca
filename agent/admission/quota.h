/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ResourceQuota admission plugin: how much of each quota pods use, and whether one more pod fits. */
#pragma once

#include "admission/local-policy.h"
#include "base/error.h"

typedef struct QuotaUsage {
        const PolicyObject *object;
        ResourceList used; /* parallel to the quota's hard limits */
} QuotaUsage;
typedef ARRAY(QuotaUsage) QuotaUsages;

/* A usage of zero for each quota of the policy. Check the arena for exhaustion. */
QuotaUsages quota_usages_new(Arena *arena, const LocalPolicy *policy);

typedef enum QuotaCharge {
        CHARGE_ACTIVE,
        CHARGE_FINISHED, /* a finished pod, which counts only towards the quota "count/pods" */
        CHARGE_REFUND,   /* takes an active pod off again */
} QuotaCharge;

void quota_usages_charge(const QuotaUsages *usages, const PodSpec *spec, QuotaCharge charge);

/* Whether the pod stays within all quotas. If not, *why names the first quota that it exceeds, and the fix.
 * why may be NULL. */
bool quota_usages_allows(const QuotaUsages *usages, const PodSpec *spec, Error *why);
