/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container's termination message. All but the first two are slow: run them as Work. */
#pragma once

#include "pod/record.h"

/* The file to mount into a run. */
char *last_words_path(const PodRecord *record, const char *container, uint32_t attempt);

/* Whether a path that the runtime reports is such a file of this pod. */
bool last_words_path_is_own(const PodRecord *record, const char *path);

/* Makes the file, and removes the one of the run before last. */
int last_words_prepare(const PodRecord *record, const char *container, uint32_t attempt, Error *error);

/* The end of the file; if that is empty, the end of the log. Either may be NULL. NULL if there is nothing.
 */
char *last_words_read(const char *path, const char *log_path, size_t max_bytes);
