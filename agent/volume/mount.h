/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mounting, unmounting and the mount table. Only mount_restrict() and mount_bind_directory() touch the
 * mounted file system, whose server may be dead. */
#pragma once

#include <mntent.h>

#include "api/schema.h"
#include "base/error.h"
#include "base/file.h"

/* Bind-mounts the file that a descriptor refers to, even if its path leads elsewhere by now.
 * Not recursive. */
int mount_bind(int source_fd, const char *target);
/* Whether the target is a mount point that shows the same file as the source. */
bool mount_is_bind_of(const char *source, const char *target);
/* Remounts a bind mount with those of mount(8)'s options that it can have. Keeps its
 * source's restrictions. */
int mount_restrict(const char *path, const StringList *options, bool read_only);
/* Creates the target, bind-mounts the directory on it unless it is a mount point, and restricts
 * that mount. */
int mount_bind_directory(const char *source, const char *target, const StringList *options, bool read_only,
                         Error *error);
/* Unmounts everything that is mounted on the path, lazily if it is busy. Unmounting the last mount of a file
 * system blocks until that file system has shut down. */
int mount_detach(const char *path, Error *error);

/* Removes a file, a link or an empty directory, and so never a mount point or what a volume holds. A missing
 * one is a success. */
int entry_remove(const char *path, Error *error);
/* Creates the directory that the path is in, with the kubelet's mode. */
int parent_make(const char *path, Error *error);

/* Calls unmount for each entry that is exactly depth levels below the path, and stops at the first failure.
 * Use it only on levels that keelet or a kubelet made, since it follows symbolic links. */
int unmount_at_depth(const char *path, unsigned depth, int (*unmount)(const char *path, Error *error),
                     Error *error);

/* Reads this process's mount table. Start with a zeroed MountTable. */
typedef struct MountTable {
        struct mntent entry; /* the current one */
        FILE *file;
        char line[2 * PATH_MAX];
} MountTable;

/* Moves to the next entry and returns 1. Returns 0 at the end. */
int mount_table_next(MountTable *table);
void mount_table_done(MountTable *table);

/* Returns 1 and one of the mount points below the directory, or 0 if it has none or is missing. Leaves out
 * those whose path goes on with "except" after the directory. That may be NULL. */
int mount_find_below(const char *directory, const char *except, char **ret);

/* Whether SELinux is on and has a policy, so that the runtime should relabel volumes. */
bool host_has_selinux(void);
