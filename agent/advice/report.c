/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/report.h"

/* A finding shows in the metrics for this long after it was last made. */
#define FINDING_FRESH_USEC (5 * USEC_PER_MINUTE)

static json_t *text_or_none(const char *text) {
        return isempty(text) ? NULL : json_text(text);
}

static json_t *usage_json(const Advisor *advisor, const StoredUsage *usage, usec_t min_watched) {
        const UsagePeriod total = usage_history_total(&usage->history);
        const Advice advice = advisor_advise(advisor, usage);
        const UsageHistory *history = &usage->history;
        const Target *target = &usage->target;
        bool is_advised = total.watched >= min_watched;
        bool differs =
                advice.request_bytes != history->request_bytes || advice.limit_bytes != history->limit_bytes;

        return json_build((JsonMembers){
                { "kind", json_text(target->kind) },
                { "namespace", text_or_none(target->namespace) },
                { "name", text_or_none(target->name) },
                { "container", text_or_none(target->container) },
                { "file", text_or_none(target->file) },
                { "running", json_boolean(usage->n_users > 0) },
                { "lastSeen", json_timestamp(usage->last_seen) },
                { "watchedUsec", json_integer(total.watched) },
                { "requestBytes", json_integer(history->request_bytes) },
                { "limitBytes", json_integer(history->limit_bytes) },
                { "peakBytes", json_integer(total.peak_bytes) },
                { "steadyBytes", json_integer(total.mean_bytes) },
                { "cacheBytes", json_integer(total.cache_bytes) },
                { "neededBytes", json_integer(total.needed_bytes) },
                { "leakBytesPerMinute", json_integer(history->leak_bytes_per_minute) },
                { "cpuPeriods", json_integer(total.cpu_periods) },
                { "throttledPeriods", json_integer(total.throttled_periods) },
                { "stallUsec", json_integer(total.stall) },
                { "oomKills", json_integer(total.oom_kills) },
                { "evictions", json_integer(total.evictions) },
                { "advice",
                  is_advised ? json_pack("{s:I, s:I}", "requestBytes", (json_int_t) advice.request_bytes,
                                         "limitBytes", (json_int_t) advice.limit_bytes)
                             : NULL },
                { "patch", is_advised && differs ? target_patch(target, &advice) : NULL },
        });
}

static int compare_usages(const void *a, const void *b) {
        const Target *x = &(*(const StoredUsage *const *) a)->target,
                     *y = &(*(const StoredUsage *const *) b)->target;

        return strcmp(x->namespace, y->namespace) ?: strcmp(x->kind, y->kind) ?: strcmp(x->name, y->name) ?: strcmp(x->container, y->container);
}

json_t *advice_to_json(const Advisor *advisor, usec_t min_watched) {
        const Store *store = advisor_store(advisor);
        _cleanup_free_ const StoredUsage **sorted = calloc(store->usages.count + 1, sizeof(StoredUsage *));
        json_t *items = sorted ? json_array() : NULL;

        if (!items)
                return NULL;
        for (size_t i = 0; i < store->usages.count; i++)
                sorted[i] = store->usages.items[i];
        qsort(sorted, store->usages.count, sizeof(StoredUsage *), compare_usages);

        for (size_t i = 0; i < store->usages.count; i++)
                json_append(&items, usage_json(advisor, sorted[i], min_watched));
        return json_pack("{s:I, s:o}", "minWatchedUsec", (json_int_t) min_watched, "items", items);
}

typedef enum UsageFamily {
        FAMILY_PEAK,
        FAMILY_CACHE,
        FAMILY_REQUEST,
        FAMILY_ADVISED_REQUEST,
        FAMILY_ADVISED_LIMIT,
        FAMILY_COUNT,
} UsageFamily;

static void expose_usages(Exposition *out, const Advisor *advisor) {
        static const char *const families[FAMILY_COUNT][2] = {
                [FAMILY_PEAK] = { "keelet_advice_peak_bytes",
                                  "The most unreclaimable memory of the last days." },
                [FAMILY_CACHE] = { "keelet_advice_cache_bytes", "The most page cache that was needed." },
                [FAMILY_REQUEST] = { "keelet_advice_current_request_bytes",
                                     "The memory request, reservation or overhead." },
                [FAMILY_ADVISED_REQUEST] = { "keelet_advice_request_bytes",
                                             "What keelet advises in its place." },
                [FAMILY_ADVISED_LIMIT] = { "keelet_advice_limit_bytes",
                                           "The memory limit that keelet advises; 0 for none." },
        };

        for (UsageFamily family = 0; family < FAMILY_COUNT; family++) {
                expose_family(out, families[family][0], families[family][1]);
                FOREACH_ITEM(usage, advisor_store(advisor)->usages) {
                        const UsagePeriod total = usage_history_total(&(*usage)->history);
                        const Advice advice = advisor_advise(advisor, *usage);
                        const int64_t values[FAMILY_COUNT] = { total.peak_bytes, total.cache_bytes,
                                                               (*usage)->history.request_bytes,
                                                               advice.request_bytes, advice.limit_bytes };
                        const Target *target = &(*usage)->target;

                        if ((*usage)->n_users > 0 && total.watched >= ADVICE_MIN_WATCHED_USEC)
                                expose(out,
                                       LABELS("container", target->container, "kind", target->kind, "name",
                                              target->name, "namespace", target->namespace),
                                       (double) values[family]);
                }
        }
}

static void expose_findings(Exposition *out, const Advisor *advisor) {
        _cleanup_json_ json_t *findings = store_findings(advisor_store(advisor));
        usec_t now = clock_realtime();

        expose_family(out, "keelet_memory_finding_timestamp_seconds",
                      "When a container was last killed, stalled or found leaking.");
        FOREACH_JSON(finding, findings) {
                const json_t *taker = json_object_get(finding, "takenBy");

                expose(out,
                       LABELS("container", json_get_string(finding, "container"), "namespace",
                              json_get_string(finding, "namespace"), "pod", json_get_string(finding, "name"),
                              "reason", json_get_string(finding, "reason"), "taken_by_namespace",
                              json_get_string(taker, "namespace"), "taken_by_pod",
                              json_get_string(taker, "name"), "uid", json_get_string(finding, "uid")),
                       to_seconds(json_get_timestamp(finding, "time")));
        }

        expose_family(out, "keelet_memory_leak_time_left_seconds",
                      "Until a leaking container reaches its limit or the node's threshold.");
        FOREACH_JSON(finding, findings) {
                usec_t age = now - json_get_timestamp(finding, "time");

                if (json_object_get(finding, "timeLeftUsec") && age < FINDING_FRESH_USEC)
                        expose(out,
                               LABELS("container", json_get_string(finding, "container"), "namespace",
                                      json_get_string(finding, "namespace"), "pod",
                                      json_get_string(finding, "name"), "uid",
                                      json_get_string(finding, "uid")),
                               to_seconds(MAX(json_get_integer(finding, "timeLeftUsec") - age, 0)));
        }
}

void expose_advice(Exposition *out, const Advisor *advisor) {
        expose_usages(out, advisor);
        expose_findings(out, advisor);
}
