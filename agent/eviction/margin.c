/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/margin.h"

/* The kernel's MEMCG_CHARGE_BATCH, and the highest "vm stats threshold" of /proc/zoneinfo. */
#define CHARGE_BATCH_PAGES 64
#define VMSTAT_THRESHOLD_MAX_PAGES 125

/* The node's headroom is mostly the free pages and the two lists of page cache. */
#define NODE_COUNTERS 3

#define MARGIN_MAX_DIVISOR 20

int64_t charge_batch_bytes(const MachineSize *machine) {
        return CHARGE_BATCH_PAGES * machine->page_bytes;
}

/* The position of the highest bit, from 1, as the kernel's fls() gives it. */
static int64_t last_bit(int64_t value) {
        return value > 0 ? 64 - __builtin_clzll((unsigned long long) value) : 0;
}

/* How many pages a CPU may keep out of a node's counter. The kernel sizes that from the zone, which is
 * assumed to hold all memory. */
static int64_t vmstat_threshold_pages(const MachineSize *machine) {
        return MIN(2 * last_bit(machine->cpus) * (1 + last_bit(machine->memory_bytes / (128 * MIB))),
                   VMSTAT_THRESHOLD_MAX_PAGES);
}

int64_t headroom_error_bytes(const MachineSize *machine, Scope scope) {
        /* A CPU reports its changes of memory.stat in batches, and a reader gets old figures until there are
         * as many batches as CPUs. */
        if (scope == SCOPE_POD_TREE)
                return 2 * machine->cpus * charge_batch_bytes(machine);
        return NODE_COUNTERS * machine->cpus * vmstat_threshold_pages(machine) * machine->page_bytes;
}

int64_t headroom_margin_bytes(const MachineSize *machine, Scope scope, int64_t hard_threshold) {
        if (hard_threshold == 0)
                return 0;
        return CLAMP(headroom_error_bytes(machine, scope) - hard_threshold / 4, 0,
                     machine->memory_bytes / MARGIN_MAX_DIVISOR);
}

/* Beyond a few dozen CPUs, the memory's bandwidth and the kernel's locks are the limit. */
int64_t fastest_growth_rate(const MachineSize *machine) {
        return CLAMP(machine->cpus, 2, 32) * GIB;
}
