/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the requests to API servers, for the metrics. The counts are the process's, because they must
 * outlast connections and clients. Only for the main thread. */
#pragma once

#include "base/histogram.h"

typedef struct HttpStatusCount {
        int status; /* HTTP's, or 0 for no answer */
        int64_t count;
} HttpStatusCount;

/* The requests with one method to one server. */
typedef struct RequestStats {
        struct RequestStats *next;
        ARRAY(HttpStatusCount) statuses;
        Histogram durations; /* with operation_bounds; without watches */
        char method[8];
        char host[]; /* "HOST:PORT" */
} RequestStats;

/* Finds or adds an entry, which is never freed. NULL when out of memory. */
RequestStats *request_stats_get(const char *host, const char *method);
void request_stats_add_status(RequestStats *stats, int status);

/* The head of the list of all entries, or NULL. */
const RequestStats *request_stats_first(void);
