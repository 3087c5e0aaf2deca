/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a struct's int64_t members into a JSON object, and reads them back, by one table. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* A table ends with a NULL key. */
typedef struct JsonNumber {
        const char *key;
        size_t offset;
        bool is_signed;
} JsonNumber;

/* Takes over the object, and returns it or NULL. A value of 0 is not written. */
json_t *json_with_numbers(json_t *object, const JsonNumber *table, const void *source);

/* A missing member reads as 0. place is the object's path, for the error. */
int json_read_numbers(const json_t *object, const char *place, const JsonNumber *table, void *target,
                      Error *error);
