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

/* A copy with REDACTED in place of any 8 or more bytes in a row that a value has too, so that a value is
 * also found when it was cut, wrapped or quoted. A shorter value, or a short line of one, counts where it is
 * not part of a longer word. NULL when out of memory. */
char *text_redact(const char *text, const SecretValues *values);
