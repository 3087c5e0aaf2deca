/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Labels or annotations as the text of one file, in the form that programs expect from a kubelet. */
#pragma once

#include "api/schema.h"

/* Lines of KEY="VALUE" in the order of their keys, with no newline after the last. Values are UTF-8, and get
 * Go's escapes. NULL when out of memory. */
char *label_file_format(Arena *arena, const StringMap *map);
