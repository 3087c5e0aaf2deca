/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container's environment, and $(VARIABLE) references to it. */
#pragma once

#include "api/pod/referenced-objects.h"

/* env overrides envFrom, which overrides the variables of Services. Each name appears once, with its last
 * value. Names and values are in the arena or point into the referenced objects. Returns -EAGAIN if a
 * ConfigMap or Secret has not arrived yet. */
int environment_build(Arena *arena, const ReferencedObjects *objects, const ContainerSpec *container,
                      StringMap *ret, Error *error);

/* One pass: "$(X)" becomes X's value and stays as it is if X is not set; "$$" becomes "$". NULL when out
 * of memory, or when the result is longer than the kernel lets an argument be. */
char *environment_expand(Arena *arena, const StringMap *environment, const char *text);

/* Whether the Service can give the pod's containers variables. */
bool pod_sees_service(const PodSpec *spec, const Service *service);
