/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a pod's selectors and tolerations agree with a node's labels and taints. */
#pragma once

#include "api/placement.h"

/* Whether the node meets both the nodeSelector and the required node affinity. A term that is empty or not
 * valid matches no node. */
bool placement_selects(const Placement *placement, const char *node_name, const StringMap *node_labels);

bool placement_tolerates(const Placement *placement, const Taint *taint);

/* The requirement must be valid. The value is that of the label, or NULL if the label is missing. */
bool requirement_holds(const Requirement *requirement, const char *value);

/* Appends copies of added, then drops each toleration that another includes, as an API server does. */
void tolerations_merge(Arena *arena, TolerationList *list, const TolerationList *added);

/* Whether an object's metadata.labels meet a label selector. */
bool selector_matches(const SelectorTerm *selector, const json_t *object);
