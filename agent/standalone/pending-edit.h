/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pending edit is an edit of a manifest that needs a new pod. The old pod keeps running until the new
 * one's images, ConfigMaps, Secrets, host paths and runtime handler are there. To fetch and check those, the
 * old pod owns a placeholder Pod, which never starts and is not on the manager's list. */
#pragma once

#include "standalone/internal.h"

/* Whether the edited version is ready to replace the old pod. The first call for a version creates the
 * placeholder, whose progress makes the manager reconcile again. *ret_problem is what has failed or which
 * image is still being pulled, and may be NULL even if the edit is not ready. The text is valid until the
 * arena is freed or the event loop runs. */
bool pending_edit_is_ready(Arena *arena, Pod *old, PodSpec *edited, const char **ret_problem);
