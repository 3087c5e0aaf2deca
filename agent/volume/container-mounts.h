/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The volumes that one container mounts. */
#pragma once

#include "cri/runtime.h"
#include "pod-state/record.h"

/* The mounts of one container that is about to be created. The plan copies what it needs, so the pod's spec
 * may be replaced while the plan exists. */
typedef struct MountPlan MountPlan;

/* The pod's volumes must be set up. environment is the container's, for subPathExpr, and images maps its
 * image volumes to their images' ids. A failure here or in mount_plan_prepare() is a
 * CreateContainerConfigError. */
int mount_plan_new(const PodRecord *record, const Runtime *runtime, const ContainerSpec *container,
                   const StringMap *environment, const json_t *images, MountPlan **ret, Error *error);
/* Takes NULL. */
MountPlan *mount_plan_free(MountPlan *plan);

/* Checks each volume again and bind-mounts the subpaths. Blocks, so run it on a helper thread. */
int mount_plan_prepare(MountPlan *plan, Error *error);

/* Sets config->mounts and config->devices, which point into the plan, and leaves room for spare more mounts.
 * Sets arena->exhausted when out of memory. */
void mount_plan_to_cri(Arena *arena, const MountPlan *plan, size_t spare, Cri__ContainerConfig *config);

/* The volumeMounts of a container's status; NULL if it has none. */
json_t *mounts_status(const PodSpec *spec, const Runtime *runtime, const ContainerSpec *container);
