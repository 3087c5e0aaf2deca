/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names what holds a resource that no eviction can free enough of. */
#pragma once

#include "base/json.h"
#include "cgroup/path.h"

#define HOLDERS_MAX 3

typedef struct Holder {
        const char *kind; /* a constant: "unit", "pod", "tmpfs", "path" or "other" */
        char name[512];
        int64_t amount;
} Holder;

/* The largest so far, largest first. Zeroed, there are none. */
typedef struct Holders {
        Holder items[HOLDERS_MAX];
        size_t count;
} Holders;

void holders_add(Holders *holders, const char *kind, const char *name, int64_t amount);

/* A record's "holders", without those that are small beside the first. NULL when out of memory. */
json_t *holders_to_json(const Holders *holders);

/* The same, for the record of a shortage of memory or of process ids. It reads only the kernel's counters.
 */
json_t *holders_find(const json_t *record, const CgroupPath *tree);
