/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The timeouts and delays of the API client. */
#pragma once

#include "base/clock.h"

typedef struct ApiTiming {
        usec_t timeout;           /* for a call that receives nothing */
        usec_t pause;             /* between repeats of a failure while the client is up */
        usec_t pause_max;         /* for Retry-After */
        usec_t retry_first;       /* the first delay of every back-off */
        usec_t retry_unreachable; /* the longest while the server is unreachable */
        usec_t retry_max;         /* the longest otherwise */
        usec_t stable;            /* a connection or watch that lasts this long resets its back-off */
        usec_t token_age;
        usec_t plugin_timeout; /* for one run of an exec plugin */
        usec_t plugin_pause;   /* the least time for which its credential is kept, unless it is rejected */
        usec_t watch_min;      /* a watch asks for between this and twice this */
} ApiTiming;
