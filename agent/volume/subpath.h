/* SPDX-License-Identifier: GPL-2.0-or-later */
/* subPath and subPathExpr. A container writes the symbolic links in its volume, and can change them at any
 * moment, so no link is trusted. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

/* A mount's subPath, or its subPathExpr expanded. *ret is relative and has no "..", or is NULL for the whole
 * volume. */
int subpath_of_mount(Arena *arena, const VolumeMount *mount, const StringMap *environment, const char **ret,
                     Error *error);

/* Opens the subpath inside the volume, and returns a descriptor. Missing components are created as
 * directories with the volume's mode. -EXDEV for a link that leads outside the volume, or nowhere. */
int subpath_open(const char *volume, const char *subpath);

/* Bind-mounts the subpath on target, replacing whatever is mounted there. Blocks, so run it on a helper
 * thread; gives up on a volume that does not answer. The message names no host path, since the pod's owner
 * reads it. */
int subpath_bind(const char *volume, const char *subpath, const char *target, Error *error);
