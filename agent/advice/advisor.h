/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the pods' memory over time. It keeps the usage histories behind "keelctl advise", adds a timeline
 * to each decision on memory, and reports OOM kills, stalls and leaks. It only reads, so the observer has
 * one too. */
#pragma once

#include "advice/store.h"
#include "eviction/memory/evictor-types.h"
#include "node/event-log.h"

typedef struct Advisor Advisor;

/* All of these must outlive the advisor. */
typedef struct AdvisorContext {
        sd_event *event;
        Evictor *evictor; /* which watches no pod yet */
        const Machine *machine;
        const char *state_directory;
        void (*on_event)(void *userdata, const Event *event); /* may be NULL */
        void *userdata;
} AdvisorContext;

/* *ret must be freed even after a failure. */
int advisor_new(const AdvisorContext *context, Advisor **ret);
/* Saves the histories. Call it while the pods are still watched, so that they are sampled a last time. */
Advisor *advisor_free(Advisor *advisor);

/* Reads every container, which brings the histories up to date. */
void advisor_refresh(Advisor *advisor);

const Store *advisor_store(const Advisor *advisor);
Advice advisor_advise(const Advisor *advisor, const StoredUsage *usage);
