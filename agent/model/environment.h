/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container's environment, and $(VARIABLE) references to it. */
#pragma once

#include "model/pod.h"

/* What fieldRef can name that the PodSpec does not hold. Either may be NULL. */
typedef struct PodAddresses {
        const char *host_ip, *pod_ip;
} PodAddresses;

bool environment_field_is_known(const char *field_path);

/* Each name appears once, with its last value. */
int environment_build(Arena *arena, const PodSpec *spec, const ContainerSpec *container,
                      const PodAddresses *addresses, StringMap *ret);

/* One pass: "$(X)" becomes X's value and stays as it is if X is not set; "$$" becomes "$". NULL when out
 * of memory, or when the result is longer than the kernel lets an argument be. */
char *environment_expand(Arena *arena, const StringMap *environment, const char *text);
