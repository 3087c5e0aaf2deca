/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a pod's selectors and tolerations agree with a node's labels and taints. */
#pragma once

#include "model/placement.h"

/* Both the node selector and the required affinity. A term that is empty or not valid matches no node. */
bool placement_selects(const Placement *placement, const char *node_name, const StringMap *node_labels);

bool placement_tolerates(const Placement *placement, const Taint *taint);
