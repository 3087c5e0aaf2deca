/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The order in which a running pod is given new resources. Nothing here does I/O. */
#pragma once

#include "pod-state/state.h"

ContainerResources container_resources_from_spec(const PodSpec *pod, const ContainerSpec *container,
                                                 const Config *config, const Machine *machine);

/* Whether the container runs with other resources than its spec gives it, and its resizePolicy asks for a
 * restart to change those. */
bool container_restarts_to_resize(const ContainerState *container);

/* Returns the running container to update next, with the resources to give it in *ret, or NULL if all have
 * theirs. Memory comes before CPU, and within each the containers that shrink before those that grow, so
 * that the containers' limits never add up to more than they did before or will after. */
const ContainerState *resize_next(const PodState *pod, ContainerResources *ret);

/* Raises the limits to the floor, where they are below it. */
void limits_raise(CgroupLimits *limits, const ContainerResources *floor);

/* Whether the later spec requests no more of anything that can be resized. */
bool resize_frees_room(const PodSpec *before, const PodSpec *after);
