/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which version of its spec an assigned pod gets. It follows every change at once, except new resources: for
 * those the node must have room. */
#pragma once

#include "cluster/assignment.h"

/* Fails with -EAGAIN or -ENOMEM if it should be called again later. */
int pod_updates_apply(const PodList *pods);

/* Whether the pod's status is about the latest version of its spec. */
bool pod_is_revised(const Pod *pod);
