/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fsGroup: gives a volume's files to a group, and lets that read and write them. */
#pragma once

#include "base/macro.h"

/* Only the directory itself. */
int ownership_give_directory(const char *path, gid_t group);

/* Whether the directory is as these functions leave it. */
bool ownership_is_given(const char *path, gid_t group);

/* Follows no link below the path, enters no mount, and passes over what cannot be changed. The top comes
 * last, so it is never given unless the rest was. -ECANCELED if its Work is; -ELOOP for too deep a tree. */
int ownership_give_tree(const char *path, gid_t group);
