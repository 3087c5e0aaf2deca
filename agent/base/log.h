/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Logging to the journal, with fields, or to standard error when not run by systemd. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

void log_open(int max_level);

/* fields is NULL or a NULL-terminated list of alternating names and values. In the format, %m stands
 * for the text of error. Control characters in the message are escaped. */
void log_full(int level, int error, const char *const *fields, const char *format, ...) _printf_(4, 5);

#define LOG_FIELDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define log_debug(...) log_full(LOG_DEBUG, 0, NULL, __VA_ARGS__)
#define log_info(...) log_full(LOG_INFO, 0, NULL, __VA_ARGS__)
#define log_warning(...) log_full(LOG_WARNING, 0, NULL, __VA_ARGS__)
#define log_warning_errno(error, ...) log_full(LOG_WARNING, error, NULL, __VA_ARGS__)

/* Evaluates to error, so that one statement logs and returns. */
#define log_error_errno(error, ...)                            \
        ({                                                     \
                int _logged = (error);                         \
                log_full(LOG_ERR, _logged, NULL, __VA_ARGS__); \
                _logged;                                       \
        })
#define log_oom() log_error_errno(-ENOMEM, "Out of memory.")
