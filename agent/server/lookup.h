/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what a route names. */
#pragma once

#include "pod-state/view.h"

/* A path, cut at its slashes. Parts that it does not have are NULL. */
typedef struct PathParts {
        char text[1024];
        const char *part[5];
        size_t count; /* 0 if there are too many, or they are too long */
} PathParts;
void path_split(const char *path, PathParts *ret);

/* A static pod also answers to the name in its file, without the node's. */
const PodView *pod_lookup(const NodeView *view, const char *namespace, const char *name);

/* Without a name, the first regular container. */
const ContainerState *pod_find_container(const PodView *pod, const char *name);
