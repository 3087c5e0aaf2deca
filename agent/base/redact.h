/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes secret values out of text that another program wrote. */
#pragma once

#include "base/macro.h"

#define REDACTED "[redacted]"

typedef struct SecretValue {
        const char *data;
        size_t size;
} SecretValue;
typedef ARRAY(SecretValue) SecretValues;

/* Returns a copy of the text in which REDACTED replaces every run of 8 or more bytes that also occurs in a
 * secret value. That finds a value even if it was cut, wrapped or quoted. A shorter value, or a short line
 * of a value, is replaced only where it is not part of a longer word. Returns NULL when out of memory. */
char *text_redact(const char *text, const SecretValues *values);
