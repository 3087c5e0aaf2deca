/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, sizes and removes a cgroup through the driver that its path belongs to. */
#pragma once

#include "cgroup/path.h"
#include "cgroup/slice.h"

typedef struct CgroupJob CgroupJob;
typedef struct CgroupMonitor CgroupMonitor;

/* How much of a cgroup's memory cannot be reclaimed. */
typedef int64_t (*CgroupUsageReader)(const CgroupPath *path);

/* Called from the event loop, after *handle was cleared. error is NULL on success. */
typedef void (*CgroupHandler)(void *userdata, const Error *error);

typedef struct CgroupContext {
        sd_event *event;
        SliceBus *bus;
        CgroupUsageReader read_usage;
        /* Optional. Called with NULL when a job starts, and with the limits once the job applied them. */
        void (*set_monitored)(CgroupMonitor *monitor, const CgroupPath *path, const CgroupLimits *limits);
        CgroupMonitor *monitor;
} CgroupContext;

/* Whether memory.max can be lowered to limits->memory_bytes without an OOM kill. */
bool cgroup_memory_fits(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits);

/* Creates the cgroup if need be, and sets its limits. If the cgroup uses more memory than the new limit, the
 * job succeeds but leaves memory.max for the monitor to lower later. Fails only for lack of memory. *handle
 * must not move while the job runs. */
int cgroup_apply(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits,
                 CgroupHandler handler, void *userdata, CgroupJob **handle);
/* Kills the processes left in the cgroup, and removes it. The same as cgroup_apply() with NULL limits. */
int cgroup_remove(const CgroupContext *context, const CgroupPath *path, CgroupHandler handler,
                  void *userdata, CgroupJob **handle);

CgroupJob *cgroup_job_cancel(CgroupJob *job);
