/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An edit of a static pod that needs a new pod. The old pod runs on until the new one has its images, its
 * ConfigMaps and Secrets, and its host paths. A Pod that never starts, and that only the old one knows of,
 * fetches and checks those. */
#pragma once

#include "standalone/static-pod.h"

/* Whether the edited version is ready to take the old pod's place; else it gets that under way.
 * *ret_obstacle is what has failed so far, in the arena, or NULL. Any progress has the manager
 * reconcile again. */
bool pending_edit_is_ready(Arena *arena, Pod *old, PodSpec *edited, const char **ret_obstacle);
