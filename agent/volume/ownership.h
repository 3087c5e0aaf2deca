/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fsGroup: changes the group of a volume's files, and lets that group read and write them. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"

/* Changes only the directory itself. */
int ownership_set_directory(const char *path, gid_t group);

/* Whether the directory has the group and the mode that these functions set. */
bool ownership_is_set(const char *path, gid_t group);

/* Changes the whole tree, following no symbolic link and entering no mount. Files that cannot be changed are
 * skipped, and *ret_first_error is the first such error, or 0. The top directory is changed last, and only
 * if all the rest was. Fails if the tree cannot be read, with -ECANCELED if the calling Work is cancelled,
 * and with -ELOOP if the tree is too deep. */
int ownership_set_tree(const char *path, gid_t group, int *ret_first_error);

/* Gives the tree to the pod's fsGroup, as its fsGroupChangePolicy says. Files that cannot be changed get a
 * warning. */
int ownership_apply_fs_group(const PodSpec *spec, const char *path, Error *error);
