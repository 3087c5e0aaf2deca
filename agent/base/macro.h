/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The few macros that every file shares. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define DIV_ROUND_UP(a, b) ((a) / (b) + ((a) % (b) > 0))

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* For any notification that carries no data. */
typedef void (*Callback)(void *userdata);

/* Hands a pointer or a descriptor to a new owner. */
#define TAKE_PTR(pointer)                                                 \
        ({                                                                \
                typeof(pointer) *_source = &(pointer), _taken = *_source; \
                *_source = NULL;                                          \
                _taken;                                                   \
        })
#define TAKE_FD(fd)                   \
        ({                            \
                int _taken_fd = (fd); \
                (fd) = -EBADF;        \
                _taken_fd;            \
        })

/* Defines FUNCTIONp(), for use with _cleanup_(). */
#define DEFINE_CLEANUP(type, function)            \
        static inline void function##p(type *p) { \
                if (*p)                           \
                        (void) function(*p);      \
        }

/* A growing or arena-backed array: declare it with ARRAY(), walk it with FOREACH_ITEM(). */
#define ARRAY(type)           \
        struct {              \
                type *items;  \
                size_t count; \
        }
#define FOREACH_ITEM(item, array)                          \
        for (typeof(*(array).items) *item = (array).items; \
             (array).count > 0 && item < (array).items + (array).count; item++)

/* Like LIST_FOREACH() and TAILQ_FOREACH(), but these declare the item. */
#define FOREACH_LIST(item, head, field) \
        for (typeof(*LIST_FIRST(head)) *item = LIST_FIRST(head); item; (item) = LIST_NEXT(item, field))
#define FOREACH_TAILQ(item, head, field) \
        for (typeof(*TAILQ_FIRST(head)) *item = TAILQ_FIRST(head); item; (item) = TAILQ_NEXT(item, field))

/* Appends a zeroed item to an ARRAY() on the heap and returns it, or NULL when out of memory. */
#define ARRAY_APPEND(array)                                                              \
        ({                                                                               \
                typeof((array).items) _grown =                                           \
                        reallocarray((array).items, (array).count + 1, sizeof(*_grown)); \
                if (_grown) {                                                            \
                        (array).items = _grown;                                          \
                        _grown += (array).count++;                                       \
                        __builtin_memset(_grown, 0, sizeof(*_grown));                    \
                }                                                                        \
                _grown;                                                                  \
        })

/* Appends a copy of value. False when out of memory. */
#define ARRAY_PUSH(array, value)                                   \
        ({                                                         \
                typeof((array).items) _slot = ARRAY_APPEND(array); \
                if (_slot)                                         \
                        *_slot = (value);                          \
                _slot != NULL;                                     \
        })

/* Allocates a struct with this initializer. When out of memory, gives NULL and evaluates no initializer. */
#define NEW(Type, ...)                                 \
        ({                                             \
                Type *_new = malloc(sizeof(Type));     \
                if (_new)                              \
                        *_new = (Type){ __VA_ARGS__ }; \
                _new;                                  \
        })

/* Frees the memory, and returns the value that marks it freed. */
static inline void *mfree(void *memory) {
        free(memory);
        return NULL;
}

static inline void freep(void *p) {
        free(*(void **) p);
}

/* Closes fd if it is open, and returns the value that marks it closed. */
static inline int safe_close(int fd) {
        if (fd >= 0)
                (void) close(fd);
        return -EBADF;
}

static inline void closep(const int *fd) {
        (void) safe_close(*fd);
}

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

static inline int negative_errno(void) {
        int code = -errno;

        return code < 0 ? code : -EIO;
}
