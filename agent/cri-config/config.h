/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds CRI's PodSandboxConfig and ContainerConfig. The results are in the arena and point into the pod. */
#pragma once

#include "cri-config/request.h"

#define ANNOTATION_CONTAINER_HASH "io.kubernetes.container.hash"

/* NULL when out of memory. */
Cri__PodSandboxConfig *cri_sandbox_config(Arena *arena, const Node *node, const Runtime *runtime,
                                          const PodRecord *record, uint32_t attempt);
int cri_container_config(Arena *arena, const ContainerRequest *request, Cri__ContainerConfig **ret,
                         Error *error);
/* Sets arena->exhausted when out of memory. */
Cri__LinuxContainerResources *cri_container_resources(Arena *arena, const Node *node,
                                                      const PodRecord *record, const ContainerSpec *spec,
                                                      const ContainerResources *wanted);
