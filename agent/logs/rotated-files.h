/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A log and its rotated files, LOG.YYYYMMDD-hhmmss and LOG.YYYYMMDD-hhmmss.gz. All of this may run on any
 * thread. None of it makes a directory, so it cannot bring back the logs of a pod that is being removed. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"

/* Deletes the oldest rotated files, so that there are max_files once the log is made anew, and renames the
 * log. Returns its new path. */
int log_file_rotate(const char *path, int64_t max_files, usec_t realtime, char **ret);

/* Undoes the renaming. -EEXIST if the log was made anew meanwhile. */
int log_file_restore(const char *path, const char *rotated);

/* Compresses all rotated files but the newest, which the runtime and readers may still have open. Slow. */
int log_file_compress(const char *path, const atomic_bool *cancelled);

/* Opens the log for reading, or else the file that it has just been renamed to. */
int log_file_open(const char *path);

/* Whether the path leads to another file than the one that is open. */
bool log_file_is_replaced(const char *path, int fd);
