/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The security parts of what the runtime is told. When memory runs out, the arena says so. */
#pragma once

#include "cri-config/request.h"

Cri__LinuxSandboxSecurityContext *cri_sandbox_security(Arena *arena, const PodRecord *record);

/* Fails if the container would run as root against its runAsNonRoot. */
int cri_container_security(Arena *arena, const ContainerRequest *request,
                           Cri__LinuxContainerSecurityContext **ret, Error *error);
