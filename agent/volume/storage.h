/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings storage that outlives a pod into its reach. Run these as Work. Each can be repeated, and leaves a
 * mount that exists as it is. */
#pragma once

#include "volume/persistent-volume.h"

/* Checks its type, and creates it if that says so. */
int host_path_prepare(const Storage *storage, Error *error);

/* Likewise, before each container is created, since the runtime makes a directory of a path that is missing.
 * For a path without a type, it notes in the directory "marks" that the path was something else, and then
 * fails while it is missing. */
int host_path_check_again(const Storage *storage, const char *marks, Error *error);

/* Refuses anything but a directory. */
int local_check(const Storage *storage, Error *error);
/* Waits until nobody else has the directory locked, under any name. Closing the result unlocks it. */
int local_lock(const Storage *storage, const char *lock_file);
/* Whether that very directory is, under any name. */
bool local_is_mounted_on(const Storage *storage, const char *target);
int local_mount(const Storage *storage, const char *target, bool read_only, Error *error);

/* Neither touches the server from this process, and both end soon if their Work is cancelled. */
int nfs_mount(const Storage *storage, const char *target, bool read_only, Error *error);
int nfs_unmount(const char *target, Error *error);

/* The command for nfs_mount(). NULL when out of memory. */
char **nfs_mount_arguments(Arena *arena, const Storage *storage, const char *target, bool read_only);
