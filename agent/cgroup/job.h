/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, sizes and removes a cgroup through the driver that its path belongs to. */
#pragma once

#include "cgroup/path.h"
#include "cgroup/slice.h"

typedef struct CgroupJob CgroupJob;

/* Called from the event loop, after the owner's handle was cleared. error is NULL on success. */
typedef void (*CgroupHandler)(void *userdata, const Error *error);

typedef struct CgroupContext {
        sd_event *event;
        SliceBus *bus;
} CgroupContext;

/* Both fail only for lack of memory. *handle must stay where it is while the job runs. */
int cgroup_apply(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits,
                 CgroupHandler handler, void *userdata, CgroupJob **handle);
/* Kills whatever is left inside first. */
int cgroup_remove(const CgroupContext *context, const CgroupPath *path, CgroupHandler handler,
                  void *userdata, CgroupJob **handle);

CgroupJob *cgroup_job_cancel(CgroupJob *job);
