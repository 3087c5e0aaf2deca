/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the advisor (advisor.h) depends on. */
#pragma once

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
