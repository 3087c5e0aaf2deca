/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's SCSI disks, and the multipath maps above them. Each goes by its name in /dev, such as "sdb"
 * or "dm-0". These block. */
#pragma once

#include "api/schema.h"
#include "base/error.h"

/* The first line of a file in sysfs; empty if it cannot be read. */
const char *sysfs_read(Arena *arena, const char *path);

/* Whether the node may make multipath maps. */
bool multipath_is_loaded(void);
/* The multipath map that one of these devices is, or is a path of. NULL if there is none. */
const char *multipath_find_map(Arena *arena, const StringList *disks);

/* Without a multipath map, each path to a disk is a device of its own, and to mount two would corrupt it.
 * Fails with -EBUSY if another path is claimed. Else returns a descriptor, to hold until this one is
 * mounted. */
int disk_lock_against_other_paths(const char *name, Error *error);

/* Takes the disks and their map from the kernel, which leaves their data as it is. Fails with -EBUSY if one
 * is claimed by anything but that map. */
int disks_remove(const StringList *disks, Error *error);
