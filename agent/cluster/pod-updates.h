/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which version of its spec an assigned pod gets. It follows every change at once, except new resources: for
 * those the node must have room. */
#pragma once

#include "pod/pod.h"

/* Fails with -EAGAIN or -ENOMEM if it should be called again later. */
int pods_revise(PodList *pods);

/* The spec that the pod has or is about to get, which is what it takes of the node. */
static inline const PodSpec *pod_allocated_spec(const Pod *pod) {
        return pod->next_spec ?: pod->record.spec;
}

/* Whether the pod's status is about the latest version of its spec. */
bool pod_is_revised(const Pod *pod);
