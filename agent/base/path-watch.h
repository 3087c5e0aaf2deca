/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Watches a directory's files, or a single file, with inotify. The path need not exist yet, and the path or
 * its entries may be symbolic links. */
#pragma once

#include "base/timer.h"

typedef struct PathWatch PathWatch;

/* The handler is called once after each burst of possible changes. To miss none, create the watch first and
 * read the files afterwards. */
int path_watch_new(sd_event *event, const char *path, Callback handler, void *userdata, PathWatch **ret);
PathWatch *path_watch_free(PathWatch *watch);

/* Makes the watch also fire when a file system is mounted over the path, or unmounted from it. */
int path_watch_follow_mounts(PathWatch *watch);

/* Called at once when a file that was open for writing is closed. The name is NULL if it is unknown, as for
 * a link's target. The handler must not free the watch. */
typedef void (*PathWriteHandler)(void *userdata, const char *name);
void path_watch_set_write_handler(PathWatch *watch, PathWriteHandler handler);

/* If there was a change, calls the handler now rather than once the burst is over. */
void path_watch_flush(PathWatch *watch);
