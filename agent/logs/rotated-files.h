/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A log and its rotated files, LOG.YYYYMMDD-hhmmss and LOG.YYYYMMDD-hhmmss.gz. Any thread may call these
 * functions. None makes a directory, so none can bring back the logs of a pod that is being removed. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"

/* Renames the log, and returns its new path. First deletes the oldest rotated files, so that there are
 * max_files once the runtime has created the log again. */
int log_file_rotate(const char *path, int64_t max_files, usec_t realtime, char **ret);

/* Undoes log_file_rotate()'s rename. -EEXIST if the runtime has created the log again meanwhile. */
int log_file_restore(const char *path, const char *rotated);

/* Compresses all rotated files but the newest, which the runtime and readers may still have open. Blocks, so
 * run it on a helper thread. */
int log_file_compress(const char *path, const atomic_bool *cancelled);

/* Opens the log for reading, or else the file that it has just been renamed to. */
int log_file_open(const char *path);

/* Whether the path leads to another file than the one that is open. */
bool log_file_is_replaced(const char *path, int fd);
