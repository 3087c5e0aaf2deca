/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time in microseconds, and its written forms. */
#pragma once

#include <time.h>

#include "base/macro.h"

typedef int64_t usec_t;

#define USEC_PER_MSEC INT64_C(1000)
#define USEC_PER_SEC INT64_C(1000000)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_INFINITY INT64_MAX

usec_t clock_monotonic(void);
usec_t clock_realtime(void);
usec_t clock_boottime(void);

/* Returned by value, so that a time can be formatted within an argument list. */
typedef struct TimeText {
        char text[40];
} TimeText;

/* RFC 3339 in UTC and whole seconds, as in the Kubernetes API. Parsing also takes fractions and offsets. */
TimeText timestamp_format(usec_t realtime);
int timestamp_parse(const char *text, usec_t *ret);

/* Go's notation: "1m20s". Formatting drops fractions of a second. */
TimeText duration_format(usec_t duration);
int duration_parse(const char *text, usec_t *ret);

/* Unlike MIN(), evaluates each argument once. */
static inline usec_t usec_earlier(usec_t a, usec_t b) {
        return MIN(a, b);
}
