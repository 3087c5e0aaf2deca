/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Kubernetes quantities ("100Mi", "250m", "1e3"), held exactly. */
#pragma once

#include "document/problems.h"

typedef enum QuantityFormat {
        QUANTITY_DECIMAL,
        QUANTITY_BINARY,
        QUANTITY_EXPONENT,
} QuantityFormat;

/* A zeroed Quantity is 0. */
typedef struct Quantity {
        __int128 nanos;
        QuantityFormat family; /* the notation that it was written in, and is printed in */
} Quantity;

/* Rounds away from zero to 10^-9. -EINVAL for bad syntax, -ERANGE beyond 10^21. */
int quantity_parse(const char *text, Quantity *ret);

Quantity quantity_from_bytes(int64_t bytes);
Quantity quantity_from_millis(int64_t millis);

/* These round up, and saturate. */
int64_t quantity_to_units(Quantity quantity);
int64_t quantity_to_millis(Quantity quantity);
Quantity quantity_round_to_millis(Quantity quantity);

/* The sum has the notation of its first term that is not zero. */
Quantity quantity_add(Quantity a, Quantity b);

typedef struct QuantityText {
        char text[48];
} QuantityText;

/* The canonical form: an integer with the largest suffix that is exact. */
QuantityText quantity_format(Quantity quantity);

/* A measured size for people to read: "2.5Mi", "1400Mi", "16Gi". */
QuantityText bytes_format(int64_t bytes);

/* Advice for text that is not a quantity, such as "write 100Mi" for "100MiB". */
FieldPath quantity_hint(const char *text);
