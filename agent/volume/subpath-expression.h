/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which part of a volume a mount asks for. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

/* A mount's subPath, or its subPathExpr expanded: relative, and without "..". NULL for the whole volume. */
int subpath_of_mount(Arena *arena, const VolumeMount *mount, const StringMap *environment, const char **ret,
                     Error *error);
