/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds and reads the cgroups of a pod's containers without asking the runtime, so that it also works beside
 * a kubelet. */
#pragma once

#include "base/file.h"
#include "cgroup/memory.h"

/* The cgroups directly below a pod's. */
typedef struct Children {
        Names names;
        uint64_t signature; /* changes when one comes or goes */
} Children;

void children_list(const CgroupPath *pod, Children *ret);
void children_done(Children *children);

/* The links in /var/log/containers, whose names tell which container has which id. Both keelet and the
 * kubelet make them. Zeroed, they are listed when first needed. */
typedef struct LogLinks {
        Names names;
        bool is_listed;
} LogLinks;

void log_links_done(LogLinks *links);

/* Whether a child of the pod's cgroup is that of a run of this container. */
bool child_is_container(LogLinks *links, const char *child, const Metadata *pod, const char *container);

/* Changes with each run of this container. 0 if it has had none. */
uint32_t log_links_hash(LogLinks *links, const Metadata *pod, const char *container);

typedef struct ContainerReading {
        MemoryUse use;
        int64_t usage_bytes;       /* unreclaimable, or swapped out */
        int64_t memory_peak_bytes; /* memory.peak, which includes page cache */
        int64_t cpu_periods, throttled_periods;
} ContainerReading;

/* False if the cgroup is gone. Swap and throttling are read only if asked for. */
bool container_read(const CgroupPath *cgroup, bool with_swap, bool with_throttling, ContainerReading *ret);

/* The most unreclaimable memory that a container is known to have had from one reading to the next. */
int64_t peak_between(const ContainerReading *before, const ContainerReading *after);
