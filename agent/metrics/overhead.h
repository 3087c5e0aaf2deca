/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Measures what a pod uses beyond its containers, to compare with its RuntimeClass's overhead. */
#pragma once

#include "pod-state/view.h"

typedef struct Overhead {
        int64_t memory_bytes, cpu_millis;
} Overhead;

/* Memory is what is unreclaimable now. CPU is the mean since the pod started, and 0 in its first minute.
 * -ENODATA if no container runs; -EREMOTE if the containers have no cgroups on the host, as in a VM. */
int pod_measure_overhead(const PodView *pod, Overhead *ret);
