/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, sizes and removes a cgroup through the driver that its path belongs to. */
#pragma once

#include "cgroup/path.h"
#include "cgroup/slice.h"

typedef struct CgroupJob CgroupJob;
typedef struct CgroupMonitor CgroupMonitor;

/* How much of a cgroup's memory cannot be reclaimed. */
typedef int64_t (*CgroupUsageReader)(const CgroupPath *path);

/* Called from the event loop, after the owner's handle was cleared. error is NULL on success. */
typedef void (*CgroupHandler)(void *userdata, const Error *error);

typedef struct CgroupContext {
        sd_event *event;
        SliceBus *bus;
        CgroupUsageReader read_usage;
        CgroupMonitor *monitor; /* keeps what a job has set in force; may be NULL */
} CgroupContext;

/* Whether memory.max can be lowered to these limits' without the kernel having to kill. */
bool cgroup_memory_fits(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits);

/* If the cgroup's memory does not fit, applying succeeds but leaves memory.max as it is, for the monitor to
 * lower later. Both fail only for lack of memory. *handle must stay where it is while the job runs. */
int cgroup_apply(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits,
                 CgroupHandler handler, void *userdata, CgroupJob **handle);
/* Kills whatever is left inside first. */
int cgroup_remove(const CgroupContext *context, const CgroupPath *path, CgroupHandler handler,
                  void *userdata, CgroupJob **handle);

CgroupJob *cgroup_job_cancel(CgroupJob *job);
