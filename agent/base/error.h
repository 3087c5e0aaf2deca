/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A message for a person, to go with a negative errno where the code alone would not help them. */
#pragma once

#include "base/macro.h"

typedef struct Error {
        char message[1024];
} Error;

/* Fills *error and evaluates to code. In the format, %m stands for the code's text. */
#define error_set(error, code, ...)                            \
        ({                                                     \
                int _error_code = (code);                      \
                error_format(error, _error_code, __VA_ARGS__); \
                _error_code;                                   \
        })

void error_format(Error *error, int code, const char *format, ...) _printf_(3, 4);
