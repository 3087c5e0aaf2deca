/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the security contexts of a sandbox and a container. Sets arena->exhausted when out of memory. */
#pragma once

#include "cri-config/request.h"

Cri__LinuxSandboxSecurityContext *cri_sandbox_security(Arena *arena, const PodRecord *record);

/* Fails if the container could run as root despite runAsNonRoot, if the runtime lacks
 * supplementalGroupsPolicy Strict, or if an ephemeral container's target has not started. */
int cri_container_security(Arena *arena, const ContainerRequest *request,
                           Cri__LinuxContainerSecurityContext **ret, Error *error);

/* For a pod with a user namespace, makes each of the container's mounts an id-mapped one. So its files have
 * the same owners on the host whatever range the pod has. Call it after all mounts were added. */
void cri_map_mount_ids(Arena *arena, const PodRecord *record, Cri__ContainerConfig *config);
