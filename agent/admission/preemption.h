/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's choice of the pods to preempt for a critical pod. */
#pragma once

#include "api/pod/spec.h"

#define RESOURCE_PODS "pods"

/* Admission counts CPU in millicores, and all else in whole units. */
int64_t resource_amount(const char *resource, Quantity quantity);

/* How much of the node's allocatable a pod takes: its request with overhead, or 1 for "pods". */
int64_t pod_requested_amount(const PodSpec *spec, const char *resource);

typedef struct InsufficientResource {
        const char *resource;
        int64_t amount; /* how much is lacking */
} InsufficientResource;
typedef ARRAY(InsufficientResource) InsufficientResources;

typedef ARRAY(size_t) IndexList;

/* Chooses active pods whose preemption frees the insufficient resources, sparing the better QoS classes
 * first and then as many pods as it can. Appends them to victims in the order to stop them. The amounts
 * become what is still lacking. -ENOSPC if all pods that may be preempted are not enough. */
int preemption_choose(const PodSpec *spec, const PodSpec *const *active_pods, size_t n_active,
                      InsufficientResources *insufficient, IndexList *victims);
