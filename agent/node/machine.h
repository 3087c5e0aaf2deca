/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine's capacity and features, as admission and sizing need them. */
#pragma once

#include "base/macro.h"

#define HUGEPAGE_SIZES_MAX 4

typedef struct HugepagePool {
        int64_t page_bytes, total_bytes;
} HugepagePool;

typedef struct Swap {
        int64_t bytes;
        bool is_in_memory; /* some of it is on zram */
        /* Whether vm.swappiness is 0, so that the kernel does not swap to keep a cgroup within its limit. */
        bool is_avoided;
} Swap;

typedef struct Machine {
        int64_t cpu_millis, memory_bytes, pids;
        int64_t storage_bytes; /* of the file system that holds pods' volumes */
        HugepagePool hugepages[HUGEPAGE_SIZES_MAX];
        size_t n_hugepages;
        bool has_apparmor;
        Swap swap;
} Machine;
