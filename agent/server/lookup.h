/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits a request's path, and finds the pods and containers that it names. */
#pragma once

#include "pod-state/view.h"

/* A path, cut at its slashes. Parts that it does not have are NULL. */
typedef struct PathParts {
        char text[1024];
        const char *part[5];
        size_t count; /* 0 if there are too many, or they are too long */
} PathParts;
void path_split(const char *path, PathParts *ret);

/* NULL if there is none. A static pod is also found by the name in its manifest, without the node's name as
 * a suffix. */
const PodView *pod_lookup(const NodeView *view, const char *namespace, const char *name);

/* With a NULL name, finds the first regular container. */
const ContainerState *pod_find_container(const PodView *pod, const char *name);

/* An array of the visible pods, as v1 Pods. */
json_t *list_pods(const NodeView *view);
