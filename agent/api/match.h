/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a pod's selectors and tolerations agree with a node's labels and taints. */
#pragma once

#include "api/placement.h"

/* Both the node selector and the required affinity. A term that is empty or not valid matches no node. */
bool placement_selects(const Placement *placement, const char *node_name, const StringMap *node_labels);

bool placement_tolerates(const Placement *placement, const Taint *taint);

/* The requirement is valid. The value is NULL if there is none. */
bool requirement_holds(const Requirement *requirement, const char *value);

/* Appends copies of added, and then drops each toleration that another one includes, as an API server does.
 */
void tolerations_merge(Arena *arena, TolerationList *list, const TolerationList *added);

/* Whether an object's metadata.labels meet a label selector. */
bool selector_matches(const SelectorTerm *selector, const json_t *object);
