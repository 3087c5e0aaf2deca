/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a pod takes beyond its containers. */
#pragma once

#include "pod-state/view.h"

typedef struct Overhead {
        int64_t memory_bytes, cpu_millis;
} Overhead;

/* A class may well declare no overhead for a sandbox that takes next to nothing. */
bool overhead_lacks_memory(Overhead declared, Overhead measured);
bool overhead_lacks_cpu(Overhead declared, Overhead measured);

/* Memory is what cannot be reclaimed, now. CPU is the mean since the pod started, and 0 in its first minute.
 * -ENODATA if nothing of it runs; -EREMOTE if a container has no cgroup on the host, as in a virtual
 * machine. */
int pod_measure_overhead(const PodView *pod, Overhead *ret);
