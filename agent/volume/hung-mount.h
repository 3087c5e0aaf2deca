/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out whether a path of the host leads through a mount that does not answer, without hanging on it. */
#pragma once

#include "base/error.h"

/* Fails if the file system gives no answer within a few seconds, or if the calling Work is cancelled. Any
 * answer will do, also that the path is missing. Blocks, so run it on a helper thread. */
int path_check_answers(const char *path, Error *error);
