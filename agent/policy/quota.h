/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of each ResourceQuota a set of pods uses, and whether one more may join them. */
#pragma once

#include "base/error.h"
#include "model/local-policy.h"

typedef struct QuotaAccount {
        const PolicyObject *object;
        ResourceList used; /* parallel to its hard limits */
} QuotaAccount;
typedef ARRAY(QuotaAccount) QuotaLedger;

/* An empty account for each quota. If the arena runs out, it says so. */
QuotaLedger quota_ledger_new(Arena *arena, const LocalPolicy *policy);

typedef enum Charge {
        CHARGE_ACTIVE,
        CHARGE_FINISHED, /* only count/pods counts these */
        CHARGE_REFUND,   /* of an active pod */
} Charge;

void quota_ledger_charge(const QuotaLedger *ledger, const PodSpec *spec, Charge charge);

/* If not, *why names the first quota that objects, and the fix. why may be NULL. */
bool quota_ledger_allows(const QuotaLedger *ledger, const PodSpec *spec, Error *why);
