/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hostPath volumes and PersistentVolumes. Containers mount the host's path directly. */
#pragma once

#include "volume/kind.h"

extern const VolumeOps host_path_ops;

/* Checks that the path is of the given type, and creates it for DirectoryOrCreate and FileOrCreate. Blocks,
 * so run it on a helper thread. */
int host_path_prepare(const char *path, HostPathType type, Error *error);
