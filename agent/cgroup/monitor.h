/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps cgroups at the limits that cgroup_apply() gave them. It restores values that another program
 * changes, and lowers a memory.max that could not be lowered at once. It sees writes through inotify, so it
 * needs no timer while all values are right. */
#pragma once

#include "base/json.h"
#include "cgroup/job.h"

/* Copies the context, for the jobs that repair a cgroup. NULL when out of memory. */
CgroupMonitor *cgroup_monitor_new(const CgroupContext *context);
CgroupMonitor *cgroup_monitor_free(CgroupMonitor *monitor);

/* Starts to keep the cgroup at these limits, or stops for NULL. This is CgroupContext's set_monitored. */
void cgroup_monitor_set(CgroupMonitor *monitor, const CgroupPath *path, const CgroupLimits *limits);

/* For keelctl status: the last values that were found changed, and the limits that wait to be lowered. */
json_t *cgroup_monitor_repairs(const CgroupMonitor *monitor);
json_t *cgroup_monitor_pending(const CgroupMonitor *monitor);
