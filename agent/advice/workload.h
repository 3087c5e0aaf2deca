/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The object whose pod template a pod was made from, and the patch that changes its resources. No I/O. */
#pragma once

#include "advice/usage.h"
#include "api/pod/spec.h"

/* What advice is about: a container of a workload, or else the Node or a RuntimeClass. A member that does
 * not apply is empty. */
typedef struct Target {
        const char *kind, *namespace, *name, *container;

        /* Where a patch goes. These are no part of the target's identity. */
        const char *file; /* of a static pod */
        bool is_init_container;
        bool has_pod_resources; /* pod-level memory resources, which a container's must fit in */
} Target;

/* The result points into the arena and the pod. A pod without a controller is its own workload. */
Target container_target(Arena *arena, const PodSpec *pod, const ContainerSpec *container);

bool targets_equal(const Target *a, const Target *b);

/* A strategic merge patch that gives the target the advised values, or NULL if keelet knows of none. */
json_t *target_patch(const Target *target, const Advice *advice);
