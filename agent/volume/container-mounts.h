/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The volumes that one container mounts. */
#pragma once

#include "cri/runtime.h"
#include "pod-state/record.h"

/* It owns all that it needs, so the pod's spec may be replaced while it exists. */
typedef struct MountPlan MountPlan;

/* The pod's files must be ready. environment is the container's, for subPathExpr. A failure here or in
 * mount_plan_prepare() is a CreateContainerConfigError. */
int mount_plan_new(const PodRecord *record, const Runtime *runtime, const ContainerSpec *container,
                   const StringMap *environment, MountPlan **ret, Error *error);
/* Takes NULL. */
MountPlan *mount_plan_free(MountPlan *plan);

/* Binds the subpaths. Slow: run it as Work. */
int mount_plan_prepare(MountPlan *plan, Error *error);

/* Sets the container's mounts, and leaves room for that many more. They point into the plan. The arena says
 * if memory ran out. */
void mount_plan_to_cri(Arena *arena, const MountPlan *plan, size_t spare, Cri__ContainerConfig *config);

/* The volumeMounts of a container's status; NULL if it has none. */
json_t *mounts_status(const PodSpec *spec, const Runtime *runtime, const ContainerSpec *container);
