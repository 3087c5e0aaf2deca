/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The downward API: what a pod can learn of itself through fieldRef and resourceFieldRef. */
#pragma once

#include "api/pod/referenced-objects.h"

/* Variables and volume files each allow some field paths that the other does not. */
typedef enum DownwardUse {
        DOWNWARD_VARIABLE,
        DOWNWARD_FILE,
} DownwardUse;

bool downward_field_is_known(const char *field_path, DownwardUse use);

/* "cpu" for "limits.cpu". NULL for what resourceFieldRef cannot name. ret_bound may be NULL. */
const char *downward_resource_name(const char *resource, Bound *ret_bound);

/* "container" is used if the selector names none, and may be NULL. The value is in the arena or points into
 * the referenced objects. */
int downward_value(Arena *arena, const ReferencedObjects *objects, const ContainerSpec *container,
                   const DownwardSelector *downward, const char **ret, Error *error);
