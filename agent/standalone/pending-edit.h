/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pending edit is an edit of a manifest that needs a new pod. The old pod keeps running until the new one
 * has its images, its ConfigMaps and Secrets, and its host paths. A Pod that never starts, and that is not
 * on the manager's list, fetches and checks those. */
#pragma once

#include "standalone/internal.h"

/* Whether the edited version is ready to replace the old pod. If not, this starts to prepare it, and any
 * progress makes the manager reconcile again. *ret_problem is what has failed so far, or NULL; it lasts as
 * long as the arena or the edit. */
bool pending_edit_is_ready(Arena *arena, Pod *old, PodSpec *edited, const char **ret_problem);
