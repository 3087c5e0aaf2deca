/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(Error *error, int code, const char *format, ...) {
        Error formatted; /* separate, so that the arguments may quote the message being replaced */
        va_list arguments;

        errno = abs(code);
        va_start(arguments, format);
        (void) vsnprintf(formatted.message, sizeof(formatted.message), format, arguments);
        va_end(arguments);
        *error = formatted;
}
