/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Standard base64, with padding. Line breaks are ignored. */
#pragma once

#include "base/arena.h"

bool base64_is_valid(const char *text);

/* The result is allocated in the arena and followed by a NUL. No other copy stays in memory, since it may be
 * a secret. Returns -EBADMSG if the text is not base64. ret_size may be NULL. */
int base64_decode(Arena *arena, const char *text, char **ret, size_t *ret_size);

/* The caller frees the result. Returns NULL when out of memory. */
char *base64_encode(const void *data, size_t size);
