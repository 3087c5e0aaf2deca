/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Evicts pods when the NUMA nodes of a container with pinned memory run short; see shortage.h. */
#pragma once
#include "eviction/disk/context.h"
#include "topology/assignments.h"

typedef struct NumaMonitor NumaMonitor;

/* *ret is NULL if no memory can be pinned to a part of the machine. The assignments may be NULL. They and
 * all that the context points to must outlive the monitor. */
int numa_monitor_new(const HousekeeperContext *context, const Assignments *assignments, NumaMonitor **ret);
NumaMonitor *numa_monitor_free(NumaMonitor *monitor);
