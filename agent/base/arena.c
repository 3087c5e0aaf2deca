/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/arena.h"

#include <stdalign.h>

#include "base/text.h"

/* Small, because every pod keeps an arena and wastes half a block on average. */
#define BLOCK_BYTES ((size_t) 1024)

typedef struct ArenaBlock {
        struct ArenaBlock *previous;
        size_t used, capacity;
        alignas(max_align_t) char data[];
} ArenaBlock;

static void *fail(Arena *arena) {
        arena->exhausted = true;
        return NULL;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
        ArenaBlock *block = arena->last;
        size_t bytes;

        if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
                return fail(arena);
        bytes = roundup(bytes, alignof(max_align_t));

        if (!block || block->capacity - block->used < bytes) {
                size_t capacity = MAX(bytes, BLOCK_BYTES);

                block = calloc(1, sizeof(ArenaBlock) + capacity);
                if (!block)
                        return fail(arena);
                block->previous = arena->last;
                block->capacity = capacity;
                arena->last = block;
        }

        block->used += bytes;
        return block->data + block->used - bytes;
}

char *arena_strdup(Arena *arena, const char *text) {
        char *copy = text ? arena_alloc(arena, strlen(text) + 1, 1) : NULL;

        return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

char *arena_printf(Arena *arena, const char *format, ...) {
        _cleanup_free_ char *text = NULL;
        va_list arguments;

        va_start(arguments, format);
        text = text_vprintf(format, arguments);
        va_end(arguments);

        return text ? arena_strdup(arena, text) : fail(arena);
}

void arena_done(Arena *arena) {
        while (arena->last) {
                ArenaBlock *block = arena->last;

                arena->last = block->previous;
                free(block);
        }
        arena->exhausted = false;
}
