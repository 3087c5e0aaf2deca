/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells when a directory's files, or a single file, may have changed. The path need not exist yet, and
 * it or its entries may be symbolic links. */
#pragma once

#include "base/timer.h"

typedef struct PathWatch PathWatch;

/* A burst of changes makes one call. Create the watch first and read the files afterwards. */
int path_watch_new(sd_event *event, const char *path, TimerHandler handler, void *userdata, PathWatch **ret);
PathWatch *path_watch_free(PathWatch *watch);

/* From now on, also when a mount gives the path other content. */
int path_watch_follow_mounts(PathWatch *watch);

/* If there was a change, calls the handler now rather than once the burst is over. */
void path_watch_flush(PathWatch *watch);
