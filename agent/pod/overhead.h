/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a pod takes beyond its containers. */
#pragma once

#include "pod/pod.h"
#include "policy/overhead.h"

/* Memory is what cannot be reclaimed, now. CPU is the mean since the pod started, and 0 in its first minute.
 * -ENODATA if nothing of it runs; -EREMOTE if a container has no cgroup on the host, as in a virtual
 * machine. */
int pod_measure_overhead(const Pod *pod, Overhead *ret);
