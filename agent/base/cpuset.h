/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets of CPUs or of NUMA nodes, and the kernel's list format for them, as in "0-3,8". */
#pragma once

#include "base/arena.h"

#define CPUS_MAX 4096

/* A zeroed CpuSet is empty. */
typedef struct CpuSet {
        uint64_t words[CPUS_MAX / 64];
} CpuSet;

static inline void cpuset_add(CpuSet *set, int cpu) {
        assert(cpu >= 0 && cpu < (int) CPUS_MAX);
        set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline bool cpuset_has(const CpuSet *set, int cpu) {
        return cpu >= 0 && cpu < (int) CPUS_MAX && set->words[cpu / 64] >> cpu % 64 & 1;
}

/* The lowest member that is not below "from", or -1. */
int cpuset_next(const CpuSet *set, int from);
#define FOREACH_CPU(cpu, set) \
        for (int cpu = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))

int cpuset_count(const CpuSet *set);
/* How many members the two sets share. */
int cpuset_count_common(const CpuSet *a, const CpuSet *b);

static inline bool cpuset_is_empty(const CpuSet *set) {
        return cpuset_next(set, 0) < 0;
}

static inline bool cpuset_is_subset(const CpuSet *part, const CpuSet *whole) {
        return cpuset_count_common(part, whole) == cpuset_count(part);
}

CpuSet cpuset_union(const CpuSet *a, const CpuSet *b);
CpuSet cpuset_intersection(const CpuSet *a, const CpuSet *b);
CpuSet cpuset_difference(const CpuSet *a, const CpuSet *b);

/* An empty text is the empty set. Returns -EINVAL for any other text that is not a list. */
int cpuset_parse(const char *text, CpuSet *ret);
/* Returns "" and sets arena->exhausted when out of memory. */
const char *cpuset_format(Arena *arena, const CpuSet *set);
