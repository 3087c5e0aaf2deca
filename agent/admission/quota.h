/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of each ResourceQuota a set of pods uses, and whether one more may join them. */
#pragma once

#include "admission/local-policy.h"
#include "base/error.h"

typedef struct QuotaUsage {
        const PolicyObject *object;
        ResourceList used; /* parallel to its hard limits */
} QuotaUsage;
typedef ARRAY(QuotaUsage) QuotaUsages;

/* An empty account for each quota. If the arena runs out, it says so. */
QuotaUsages quota_usages_new(Arena *arena, const LocalPolicy *policy);

typedef enum Charge {
        CHARGE_ACTIVE,
        CHARGE_FINISHED, /* only count/pods counts these */
        CHARGE_REFUND,   /* of an active pod */
} Charge;

void quota_usages_charge(const QuotaUsages *ledger, const PodSpec *spec, Charge charge);

/* If not, *why names the first quota that objects, and the fix. why may be NULL. */
bool quota_usages_allows(const QuotaUsages *ledger, const PodSpec *spec, Error *why);
