/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Words what the kernel's OOM killer did to a pod: at which limit it killed, and what holds the memory. */
#pragma once

#include "pod/pod.h"

OomCounts oom_counts_read(const Pod *pod);

/* For a start that failed, of a container or, with NULL, of the sandbox. The runtime then only tells of a
 * broken pipe. NULL if no limit of the pod was hit since the counts were read. */
char *oom_message_since(const Pod *pod, const ContainerState *container, const OomCounts *before);

/* For a container that ended as OOMKilled. NULL if there is no telling. */
char *oom_message_of_last_kill(const Pod *pod);
