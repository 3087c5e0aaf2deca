/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a cgroup has used, by cAdvisor's definitions. Any thread may read it. */
#pragma once

#include "cgroup/path.h"

typedef enum Metric {
        /* In microseconds. */
        METRIC_CPU,
        METRIC_CPU_USER,
        METRIC_CPU_SYSTEM,
        METRIC_THROTTLED,
        METRIC_QUOTA,
        METRIC_PERIOD,

        METRIC_PERIODS,
        METRIC_THROTTLED_PERIODS,

        /* In bytes. */
        METRIC_MEMORY,
        METRIC_WORKING_SET,
        METRIC_RSS,
        METRIC_CACHE,
        METRIC_MAPPED,
        METRIC_SWAP,
        METRIC_MEMORY_LIMIT, /* 0 for none */

        METRIC_FAULTS,
        METRIC_MAJOR_FAULTS,
        METRIC_OOM_KILLS,
        METRIC_TASKS,
        METRIC_COUNT,
} Metric;

/* A metric that the cgroup does not have is negative. */
typedef struct Usage {
        int64_t of[METRIC_COUNT];
} Usage;

/* The files that usage_read() reads only on request. */
typedef enum UsageFlags {
        USAGE_SWAP = 1 << 0,
        USAGE_LIMITS = 1 << 1, /* the limits, the OOM kills and the tasks */
} UsageFlags;

/* Opens a cgroup's directory for the functions below, which also take the error that this may return. A
 * scrape reads thousands of files, so the path of each cgroup is resolved only once. */
int usage_open(const CgroupPath *path);

Usage usage_read(int directory, UsageFlags flags);

/* Like usage_read(), but also finds the limits where crun puts them, one cgroup further down. */
Usage usage_read_container(int directory, UsageFlags flags);

/* The root cgroup has no memory.swap.current. Negative on failure. */
int64_t usage_read_node_swap(void);

/* Reads only METRIC_CPU. */
usec_t usage_read_cpu(const CgroupPath *path);

typedef enum PsiResource {
        PSI_CPU,
        PSI_MEMORY,
        PSI_IO,
        PSI_RESOURCE_COUNT,
} PsiResource;

/* "cpu", "memory" and "io" */
extern const char *const psi_resource_names[];

/* One line of a pressure file. */
typedef struct PsiLine {
        bool is_known;
        usec_t total;
        double avg10, avg60, avg300; /* in percent */
} PsiLine;

/* Pressure stall information: the time in which some of a cgroup's tasks waited for a resource, or all. */
typedef struct Psi {
        PsiLine some, full;
} Psi;

/* Nothing is known if the kernel has PSI turned off. */
void usage_read_psi(int directory, Psi ret[PSI_RESOURCE_COUNT]);
