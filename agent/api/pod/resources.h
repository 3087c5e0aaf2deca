/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sum of a pod's container requests or limits, without the overhead, which only some callers count. */
#pragma once

#include "api/pod/spec.h"

typedef struct Aggregate {
        Quantity total;
        bool named;                /* at least one container names the resource */
        const ContainerSpec *peak; /* the init container that needs more than the running pod, if any */
} Aggregate;

/* The most that the containers need at any one time: all regular containers and sidecars together, or
 * one init container with the sidecars that start before it. */
Aggregate pod_aggregate(const PodSpec *spec, Bound bound, const char *name);

/* Whether the container is one of the terms of the aggregate's total. */
bool aggregate_includes(const Aggregate *aggregate, const ContainerSpec *container);

/* The pod-level value where there is one, else the aggregate. */
Quantity pod_effective(const PodSpec *spec, Bound bound, const char *name);
