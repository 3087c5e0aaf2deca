/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fsGroup: gives a volume's files to a group, and lets that read and write them. */
#pragma once

#include "base/macro.h"

/* Only the directory itself. */
int ownership_set_directory(const char *path, gid_t group);

/* Whether the directory is as these functions leave it. */
bool ownership_is_set(const char *path, gid_t group);

/* Follows no link below the path, and enters no mount. It passes over what cannot be changed:
 * *ret_first_error is the first such error, or 0. The top comes last, and is never given unless all the rest
 * was. Fails if the tree cannot be read; with -ECANCELED if its Work is, and with -ELOOP if it is too deep.
 */
int ownership_set_tree(const char *path, gid_t group, int *ret_first_error);
