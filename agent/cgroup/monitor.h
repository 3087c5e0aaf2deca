/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the values that a job gave a cgroup in force. It sets back what somebody else writes, and lowers a
 * memory.max that had to wait. Writes show through inotify, so it has no timer while all is right. */
#pragma once

#include "base/json.h"
#include "cgroup/job.h"

/* Its own jobs use a copy of the context. NULL when out of memory. */
CgroupMonitor *cgroup_monitor_new(const CgroupContext *context);
CgroupMonitor *cgroup_monitor_free(CgroupMonitor *monitor);

/* For when a job has ended, and begins. Both take NULL for no monitor. */
void cgroup_monitor_follow(CgroupMonitor *monitor, const CgroupPath *path, const CgroupLimits *limits);
void cgroup_monitor_forget(CgroupMonitor *monitor, const CgroupPath *path);

/* For a status: the last values that were found changed, and the limits that wait to be lowered. */
json_t *cgroup_monitor_repairs(const CgroupMonitor *monitor);
json_t *cgroup_monitor_pending(const CgroupMonitor *monitor);
