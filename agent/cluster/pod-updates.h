/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Applies changes of an assigned pod's spec. Each change applies at once, except a resize, which must fit on
 * the node. */
#pragma once

#include "cluster/assignment.h"

/* Returns -EAGAIN or -ENOMEM if it must be called again later. */
int pod_updates_apply(const PodList *pods);

/* Whether the pod's status is about the latest version of its spec. */
bool pod_has_latest_spec(const Pod *pod);
