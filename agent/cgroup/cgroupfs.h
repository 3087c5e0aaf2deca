/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroup file system, through libcgroup. For the main thread only, unless a function says otherwise. */
#pragma once

#include "base/error.h"
#include "cgroup/path.h"
#include "cgroup/sizing.h"

/* Fails, with advice, unless the host uses only cgroup v2 and has the controllers that pods need. */
int cgroupfs_init(Error *error);

/* Sets the limits, and creates the cgroup if need be. Its parent must have been set up with
 * this function. */
int cgroupfs_apply(const CgroupPath *path, const CgroupLimits *limits, Error *error);

/* Only the huge page limits, for which systemd has no setting. */
int cgroupfs_apply_hugetlb(const CgroupPath *path, const CgroupLimits *limits, Error *error);

/* UNLIMITED for "max", and 0 if there is no such cgroup. */
int64_t cgroupfs_memory_max(const CgroupPath *path);

/* Reclaims memory down to the limit and then sets memory.max. -EAGAIN if that much cannot be reclaimed.
 * Blocks on the disk, so run it on a helper thread. */
int cgroupfs_lower_memory(const CgroupPath *path, int64_t bytes);

/* Puts the mount option memory_recursiveprot back if it is gone. Without it, a cgroup's memory.low protects
 * none of its children. A privileged container's own cgroup2 mount clears it for the whole machine. */
int cgroupfs_restore_recursive_protection(void);

/* Kills every process in and below the cgroup. */
void cgroupfs_kill(const CgroupPath *path);

/* Removes the cgroup and those below it. -EBUSY while they have processes. A missing cgroup is a success. */
int cgroupfs_remove(const CgroupPath *path, Error *error);

/* Reads the first line of one of the cgroup's files, without the newline. */
int cgroupfs_read(const CgroupPath *path, const char *file, LimitText *ret);

bool cgroupfs_is_populated(const CgroupPath *path);

/* Calls visit for the cgroup of each pod in the tree. A level that cannot be listed is left out. */
void cgroupfs_for_each_pod(CgroupDriver driver, void (*visit)(const CgroupPath *path, void *userdata),
                           void *userdata);
