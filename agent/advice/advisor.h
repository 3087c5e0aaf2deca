/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the pods' memory over time. It keeps the usage histories behind "keelctl advise", adds a timeline
 * to each decision on memory, and reports OOM kills, stalls and leaks. It only reads, so the observer has
 * one too. */
#pragma once

#include "advice/context.h"
#include "advice/store.h"

/* *ret must be freed even after a failure. */
int advisor_new(const AdvisorContext *context, Advisor **ret);
/* Saves the histories. Call it while the pods are still watched, so that they are sampled a last time. */
Advisor *advisor_free(Advisor *advisor);

/* Reads every container, which brings the histories up to date. */
void advisor_refresh(Advisor *advisor);

const Store *advisor_store(const Advisor *advisor);
Advice advisor_advise(const Advisor *advisor, const StoredUsage *usage);
