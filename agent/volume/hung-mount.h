/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Detects that a host path is on a hung mount, such as that of a dead NFS server, without hanging on it. */
#pragma once

#include "base/error.h"

/* Fails if the file system does not respond to statx() within five seconds, or if the calling Work is
 * cancelled. Any response is a success, even ENOENT. Blocks, so run it on a helper thread. */
int path_check_responsive(const char *path, Error *error);
