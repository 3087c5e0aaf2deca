/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a cgroup has used, by cAdvisor's definitions. Any thread may read it. */
#pragma once

#include "cgroup/path.h"

typedef enum Figure {
        /* In microseconds. */
        FIGURE_CPU,
        FIGURE_CPU_USER,
        FIGURE_CPU_SYSTEM,
        FIGURE_THROTTLED,
        FIGURE_QUOTA,
        FIGURE_PERIOD,

        FIGURE_PERIODS,
        FIGURE_THROTTLED_PERIODS,

        /* In bytes. */
        FIGURE_MEMORY,
        FIGURE_WORKING_SET,
        FIGURE_RSS,
        FIGURE_CACHE,
        FIGURE_MAPPED,
        FIGURE_SWAP,
        FIGURE_MEMORY_LIMIT, /* 0 for none */

        FIGURE_FAULTS,
        FIGURE_MAJOR_FAULTS,
        FIGURE_OOM_KILLS,
        FIGURE_TASKS,
        FIGURE_COUNT,
} Figure;

/* Negative where the cgroup does not have the figure. */
typedef struct Usage {
        int64_t of[FIGURE_COUNT];
} Usage;

Usage usage_read(const CgroupPath *path);

/* Likewise, but also finds the limits where crun puts them, one level down. */
Usage usage_read_container(const CgroupPath *scope);

/* Only FIGURE_CPU. */
usec_t usage_read_cpu(const CgroupPath *path);
