/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sandboxes and containers as the runtime lists them, free of CRI's message types. */
#pragma once

#include "base/macro.h"

typedef enum RunState {
        RUN_NONE,
        RUN_CREATED,
        RUN_RUNNING,
        RUN_EXITED,
        RUN_UNKNOWN, /* the runtime lost track of it, so it must be stopped */
} RunState;

/* A sandbox or a container in one of the runtime's lists. */
typedef struct RuntimeContainer {
        const char *id;
        const char *name, *sandbox_id; /* both NULL for a sandbox */
        uint32_t attempt;
        RunState state;
} RuntimeContainer;
typedef ARRAY(RuntimeContainer) RuntimeContainers;
