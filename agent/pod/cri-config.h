/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the runtime is told about a sandbox and a container. Both live in the arena, and point into the pod.
 */
#pragma once

#include "volume/container-mounts.h"

#define ANNOTATION_CONTAINER_HASH "io.kubernetes.container.hash"

/* NULL when out of memory. */
Cri__SandboxConfig *cri_sandbox_config(Arena *arena, const Pod *pod, uint32_t attempt);

/* For the container's next attempt, with the image that was fetched for it. */
int cri_container_config(Arena *arena, const Container *container, const MountPlan *mounts,
                         Cri__ContainerConfig **ret, Error *error);

/* The arena says if memory ran out. */
Cri__Resources *cri_container_resources(Arena *arena, const Pod *pod, const ContainerSpec *spec,
                                        const ContainerResources *wanted);
