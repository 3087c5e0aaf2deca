/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mount points. Only mount_restrict() asks anything of the mounted file system, whose server may be dead. */
#pragma once

#include "api/schema.h"
#include "base/error.h"
#include "base/file.h"

/* Binds what a descriptor stands for, wherever its name leads by now. Mounts below it are left out. */
int mount_bind(int source_fd, const char *target);

/* Applies those of mount(8)'s options that a bind can have, and keeps the restrictions of its source. */
int mount_restrict(const char *path, const StringList *options, bool read_only);

/* Removes all that is mounted on the path, in use or not. To drop the last mount of a file system is to wait
 * for that to shut down. */
int mount_detach(const char *path, Error *error);

/* Returns 1 and some mount point below the directory, or 0. A missing directory has none. */
int mount_find_below(const char *directory, char **ret);

/* Whether the runtime should be asked to relabel anything. */
bool host_has_selinux(void);
