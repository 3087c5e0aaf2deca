/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's containers as the Kubernetes API shows them. */
#pragma once

#include "pod/pod.h"

/* Of one kind, with the sidecars among the init containers: those in their order, and the others by name.
 * NULL if there are none to show. */
json_t *container_statuses(const Pod *pod, ContainerKind kind);
