/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Applies what the resource providers add to a container. */
#pragma once

#include "base/json.h"
#include "cri/cri.h"

/* Applies edits (resource/edits.h), which may be NULL and must outlive the config. The pod's own variables,
 * annotations and mounts win, except those in the edits' "overrides". The arena says if memory ran out. */
void cri_add_devices(Arena *arena, const json_t *edits, Cri__ContainerConfig *config);
