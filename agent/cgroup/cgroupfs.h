/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroup file system, through libcgroup. For the main thread only, unless a function says otherwise. */
#pragma once

#include "base/error.h"
#include "cgroup/path.h"
#include "cgroup/sizing.h"

/* Fails, saying how to switch, unless the host has cgroup v2 alone with the controllers that pods need. */
int cgroupfs_init(Error *error);

/* Creates the cgroup if need be. Its parent must have been through this. */
int cgroupfs_apply(const CgroupPath *path, const CgroupLimits *limits, Error *error);

/* Only the huge page limits, for which systemd has no setting. */
int cgroupfs_apply_hugetlb(const CgroupPath *path, const CgroupLimits *limits, Error *error);

/* UNLIMITED for "max", and 0 if there is no such cgroup. */
int64_t cgroupfs_memory_max(const CgroupPath *path);

/* Reclaims down to a limit and then sets it, or -EAGAIN if that much cannot be reclaimed. Blocks on the
 * disk, so run it on a helper thread. */
int cgroupfs_lower_memory(const CgroupPath *path, int64_t bytes);

/* Kills every process in and below the cgroup. */
void cgroupfs_kill(const CgroupPath *path);

/* Removes the cgroup and those below it. It fails while they have processes. A missing one is a success. */
int cgroupfs_remove(const CgroupPath *path, Error *error);

/* The first line of a file, without its end. */
int cgroupfs_read(const CgroupPath *path, const char *file, LimitText *ret);

bool cgroupfs_is_populated(const CgroupPath *path);

/* Calls visit for the cgroup of each pod in the tree. A level that cannot be listed is left out. */
void cgroupfs_for_each_pod(CgroupDriver driver, void (*visit)(const CgroupPath *path, void *userdata),
                           void *userdata);
