/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Standard base64, with padding. Line breaks are ignored. */
#pragma once

#include "base/arena.h"

bool base64_is_valid(const char *text);

/* The result is in the arena, has a NUL after it, and leaves no other copy. -EBADMSG if it is not base64.
 * ret_size may be NULL. */
int base64_decode(Arena *arena, const char *text, char **ret, size_t *ret_size);

/* NULL when out of memory. */
char *base64_encode(const void *data, size_t size);
