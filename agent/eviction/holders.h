/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what holds most of a resource, for the record of a shortage that no eviction can end. */
#pragma once

#include "base/json.h"
#include "cgroup/path.h"

#define HOLDERS_MAX 3

typedef struct Holder {
        const char *kind; /* a constant: "unit", "pod", "tmpfs", "path" or "other" */
        char name[512];
        int64_t amount;
} Holder;

/* The largest holders so far, largest first. A zeroed one is empty. */
typedef struct Holders {
        Holder items[HOLDERS_MAX];
        size_t count;
} Holders;

void holders_add(Holders *holders, const char *kind, const char *name, int64_t amount);

/* A record's "holders", without those below a tenth of the largest. NULL when out of memory. */
json_t *holders_to_json(const Holders *holders);

/* Finds the "holders" for the record of a shortage of memory or PIDs. Reads only the kernel's counters, so
 * it does not block. */
json_t *holders_find(const json_t *record, const CgroupPath *tree);
