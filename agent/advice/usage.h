/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a container has used over the last days, and the request and limit that follow from it. The same
 * types serve the node's reservation and a RuntimeClass's overhead. No I/O. */
#pragma once

#include "base/clock.h"

/* A history keeps two periods, each of up to this much watched time. */
#define USAGE_PERIOD_USEC (USEC_PER_MINUTE * 60 * 24 * 4)

/* By default, less watched time than this gives no advice. */
#define ADVICE_MIN_WATCHED_USEC (10 * USEC_PER_MINUTE)

typedef struct UsagePeriod {
        usec_t watched;
        usec_t sampled; /* the weight of the mean; more than the watched time if replicas ran side by side */
        int64_t peak_bytes, mean_bytes; /* of the unreclaimable memory */
        int64_t cache_bytes;            /* the most page cache that was needed */
        int64_t needed_bytes;           /* the most that was needed of both at one time */
        int64_t charged_bytes;          /* the most that was held, needed or not */
        int64_t cpu_periods, throttled_periods;

        /* These count only since the request or the limit last changed. */
        usec_t stall;
        int64_t oom_kills, evictions;
        int64_t killed_at_bytes; /* the highest usage at which the container was killed, or evicted while it
                                    grew */
} UsagePeriod;

typedef struct UsageHistory {
        int64_t request_bytes, limit_bytes; /* 0 for none */
        UsagePeriod current, previous;
        int64_t leak_bytes_per_minute; /* at the last sample; 0 unless the usage was rising steadily */
} UsageHistory;

/* Adds a stretch of time, which is described as a short period. */
void usage_history_add(UsageHistory *history, const UsagePeriod *stretch);
void usage_history_set_resources(UsageHistory *history, int64_t request_bytes, int64_t limit_bytes);
/* Both periods as one. */
UsagePeriod usage_history_total(const UsageHistory *history);

typedef struct AdviceRules {
        int64_t least_bytes; /* no request is advised below this */
        /* The kernel does not tell active page cache from idle, so a request is not lowered below what was
         * held. */
        bool keeps_cache;
} AdviceRules;

typedef struct Advice {
        int64_t request_bytes, limit_bytes; /* the history's own, where they are good enough */
} Advice;

Advice usage_advice(const UsageHistory *history, const AdviceRules *rules);
