/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/request-stats.h"

#include "base/text.h"

static RequestStats *first;

const RequestStats *request_stats_first(void) {
        return first;
}

RequestStats *request_stats_get(const char *host, const char *method) {
        RequestStats *stats;

        for (stats = first; stats; stats = stats->next)
                if (streq(stats->host, host) && streq(stats->method, method))
                        return stats;

        stats = calloc(1, sizeof(RequestStats) + strlen(host) + 1);
        if (!stats)
                return NULL;
        (void) TEXT_FORMAT(stats->method, "%s", method);
        memcpy(stats->host, host, strlen(host) + 1);
        stats->next = first;
        return first = stats;
}

void request_stats_add_status(RequestStats *stats, int status) {
        FOREACH_ITEM(entry, stats->statuses)
                if (entry->status == status) {
                        entry->count++;
                        return;
                }
        (void) ARRAY_PUSH(stats->statuses, ((HttpStatusCount){ status, 1 }));
}
