/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages about what the kernel's OOM killer did to a pod: at which limit it killed, and what holds the
 * memory. The caller frees them. */
#pragma once

#include "pod/pod.h"

OomCounts oom_counts_read(const Pod *pod);

/* Explains why a container or, with NULL, the sandbox failed to start, where the runtime only reports a
 * broken pipe. NULL if no limit of the pod was hit since the counts were read. */
char *oom_message_since(const Pod *pod, const ContainerState *container, const OomCounts *before);

/* Explains why a container ended as OOMKilled. NULL if the evictor saw no such kill. */
char *oom_message_of_last_kill(const Pod *pod);
