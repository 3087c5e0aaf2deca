/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the kernel's OOM killer sees a pod. */
#pragma once

#include "cgroup/path.h"

/* The highest oom_score among the processes in and below the cgroup, or -1 if it has none. */
int64_t cgroup_oom_score(const CgroupPath *path);
