/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory that is allocated piece by piece and freed all at once. A zeroed Arena is empty. */
#pragma once

#include "base/macro.h"

typedef struct Arena {
        struct ArenaBlock *last;
        bool exhausted; /* set by any failed allocation, so that a caller can check once at the end */
} Arena;

/* Each returns NULL when out of memory. Memory is zeroed, and aligned for any type. */
void *arena_alloc(Arena *arena, size_t count, size_t size);
char *arena_strdup(Arena *arena, const char *text); /* NULL gives NULL */
char *arena_printf(Arena *arena, const char *format, ...) _printf_(2, 3);

#define arena_new(arena, type, count) ((type *) arena_alloc(arena, count, sizeof(type)))

void arena_done(Arena *arena);
