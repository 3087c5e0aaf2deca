/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the runtime is told about a sandbox and a container. Both live in the arena, and point into the pod.
 */
#pragma once

#include "cri-config/request.h"

#define ANNOTATION_CONTAINER_HASH "io.kubernetes.container.hash"

/* NULL when out of memory. */
Cri__PodSandboxConfig *cri_sandbox_config(Arena *arena, const Node *node, const PodRecord *record,
                                          uint32_t attempt);
int cri_container_config(Arena *arena, const ContainerRequest *request, Cri__ContainerConfig **ret,
                         Error *error);
/* The arena says if memory ran out. */
Cri__LinuxContainerResources *cri_container_resources(Arena *arena, const Node *node,
                                                      const PodRecord *record, const ContainerSpec *spec,
                                                      const ContainerResources *wanted);
