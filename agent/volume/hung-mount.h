/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Detects that a host path is on a hung mount, such as that of a dead NFS server, without hanging on it. */
#pragma once

#include "base/error.h"
#include "volume/kind.h"

/* Fails if the file system does not respond to statx() within five seconds, or if the calling Work is
 * cancelled. Any response is a success, even ENOENT. Blocks, so run it on a helper thread. */
int path_check_responsive(const char *path, Error *error);

/* The same for the path of a volume; for VolumeOps.check. */
int volume_check_responsive(const VolumeLocation *location, Error *error);
