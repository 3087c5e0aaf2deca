/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/json.h"
#include "cri/cri.h"

/* Adds a container's edits (resource/edits.h), which may be NULL, and into which the result points. What the
 * pod itself says wins over them, but for their overrides. The arena says if memory ran out. */
void cri_add_devices(Arena *arena, const json_t *edits, Cri__ContainerConfig *config);
