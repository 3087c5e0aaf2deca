/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container's termination message, from its terminationMessagePath or from its log. */
#pragma once

#include "pod-state/record.h"

/* The host file to mount at terminationMessagePath. NULL when out of memory. */
char *termination_message_path(const PodRecord *record, const char *container, uint32_t attempt);

/* Whether a path that the runtime reports is such a file of this pod. */
bool termination_message_path_is_own(const PodRecord *record, const char *path);

/* Creates the file, and removes that of the run before last. Blocks, so run it on a helper thread. */
int termination_message_prepare(const PodRecord *record, const char *container, uint32_t attempt,
                                Error *error);

/* Returns the end of the file or, if that is empty, the end of the log; NULL if both are empty. Either path
 * may be NULL. Blocks, so run it on a helper thread. */
char *termination_message_read(const char *path, const char *log_path, size_t max_bytes);
