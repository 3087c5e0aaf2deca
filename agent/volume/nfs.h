/* SPDX-License-Identifier: GPL-2.0-or-later */
/* nfs volumes and PersistentVolumes. systemd runs mount and umount for keelet, so no thread of keelet waits
 * for the NFS server, and both end soon if their Work is cancelled. */
#pragma once

#include "volume/kind.h"

extern const VolumeOps nfs_ops;

/* The mount command's arguments. NULL when out of memory. */
char **nfs_mount_arguments(Arena *arena, const Storage *storage, const char *target, bool read_only);
