/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel settings that the kubelet applies as it starts, and that pods have come to count on. */
#pragma once

#include "document/problems.h"

#define SYSCTL_DIRECTORY "/proc/sys"

/* Sets those that differ, and logs each change and each failure. */
void kernel_tunables_apply(const char *directory);

/* For protectKernelDefaults: reports an error for each one that differs. */
void kernel_tunables_check(const char *directory, Problems *problems);
