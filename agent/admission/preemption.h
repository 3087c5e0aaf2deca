/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which pods make room for a critical one. */
#pragma once

#include "api/pod/spec.h"

#define RESOURCE_PODS "pods"

/* Admission counts CPU in millicores, and all else in whole units. */
int64_t resource_amount(const char *resource, Quantity quantity);

/* What a pod takes of its node's allocatable: its request with overhead, and 1 of "pods". */
int64_t pod_demand(const PodSpec *spec, const char *resource);

typedef struct Shortfall {
        const char *resource;
        int64_t amount;
} Shortfall;
typedef ARRAY(Shortfall) ShortfallList;

typedef ARRAY(size_t) IndexList;

/* Picks residents whose going covers the shortfalls, sparing the better QoS classes first and then as many
 * pods as it can. They come in the order to stop them, and the caller frees ret->items. The amounts become
 * what is still lacking, so all are 0 on success. -ENOSPC if all that may be preempted is not enough. */
int preemption_choose(const PodSpec *spec, const PodSpec *const *residents, size_t n_residents,
                      ShortfallList *shortfalls, IndexList *ret);
