/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Helps to fill in protobuf-c's messages. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <string.h>

#include "base/arena.h"

/* protobuf-c's messages hold "char *", but packing never writes through it. NULL is not sent. */
static inline char *protobuf_string(const char *text) {
        return (char *) (text ?: protobuf_c_empty_string);
}

/* A shallow copy of a message in the arena. NULL when out of memory. */
static inline void *protobuf_copy(Arena *arena, const void *message) {
        size_t size = ((const ProtobufCMessage *) message)->descriptor->sizeof_message;
        void *copy = arena_alloc(arena, 1, size);

        return copy ? memcpy(copy, message, size) : NULL;
}
