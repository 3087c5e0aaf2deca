/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container's termination message. All but the first two are slow: run them as Work. */
#pragma once

#include "pod-state/record.h"

/* The file to mount into a run. */
char *termination_message_path(const PodRecord *record, const char *container, uint32_t attempt);

/* Whether a path that the runtime reports is such a file of this pod. */
bool termination_message_path_is_own(const PodRecord *record, const char *path);

/* Makes the file, and removes the one of the run before last. */
int termination_message_prepare(const PodRecord *record, const char *container, uint32_t attempt,
                                Error *error);

/* The end of the file; if that is empty, the end of the log. Either may be NULL. NULL if there is nothing.
 */
char *termination_message_read(const char *path, const char *log_path, size_t max_bytes);
