/* SPDX-License-Identifier: GPL-2.0-or-later */
/* local PersistentVolumes: a directory of the node, bind-mounted into the pod's directory. */
#pragma once

#include "volume/kind.h"

extern const VolumeOps local_ops;

/* The rest are parts of set_up(), declared for the unit tests. */

/* Fails unless the volume's path is a directory. */
int local_check(const Storage *storage, Error *error);
/* Waits for an exclusive lock on the volume's directory, which covers every path that leads there. Returns a
 * descriptor; closing it releases the lock. */
int local_lock(const Storage *storage, const char *lock_file);
