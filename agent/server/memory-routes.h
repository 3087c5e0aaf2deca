/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The control routes about memory and evictions. They need only an evictor and an advisor, so the observer
 * has them too. */
#pragma once

#include "advice/advisor.h"
#include "eviction/memory/evictor.h"
#include "http/server.h"

typedef struct MemoryView {
        Evictor *evictor;
        const History *history;
        Advisor *advisor;
        const char *node_name;
} MemoryView;

bool is_memory_route(const char *path);
int reply_memory_route(HttpRequest *request, const MemoryView *view, const char *path);

/* The "memory" member of a status. problem says why there is no sensor, and may be NULL. */
json_t *memory_status(Evictor *evictor, const char *problem);
