/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the cpusets of a pod's containers as the topology manager has them. The updates run beside the pod's
 * steps, so that even a container that is sitting out its grace period leaves CPUs that another has got. */
#pragma once

#include "pod/container.h"

/* Starts the updates that are due, and holds back the containers that must not start yet. Call it before
 * planning. Returns when to call it again. */
usec_t pod_sync_cpusets(Pod *pod);

/* The lowest generation among the outdated cpusets of the pod's containers that may have processes, or
 * UINT32_MAX if there are none. */
uint32_t pod_oldest_outdated_cpuset(const Pod *pod);

/* If the pod waits for other containers to leave its exclusive CPUs, the generation in which it got those.
 * Else 0. */
uint32_t pod_awaited_cpu_generation(const Pod *pod);
/* Ends that wait, or with the name of a pod that is in the way, shows it as the reason. */
void pod_set_cpus_occupied(Pod *pod, const char *occupant);

/* Adds the container's cpuset to a request to the runtime. */
void container_add_cpuset(Arena *arena, Container *container, Cri__LinuxContainerResources *resources);
/* Call it when the runtime has created a run from such a request. */
void container_cpuset_created(Container *container);
