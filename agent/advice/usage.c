/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/usage.h"

#include "eviction/decision-advice.h"

static UsagePeriod merge(const UsagePeriod *a, const UsagePeriod *b) {
        usec_t sampled = a->sampled + b->sampled;

        return (UsagePeriod){
                .watched = a->watched + b->watched,
                .sampled = sampled,
                .peak_bytes = MAX(a->peak_bytes, b->peak_bytes),
                .mean_bytes = a->mean_bytes + (int64_t) ((double) (b->mean_bytes - a->mean_bytes) *
                                                         (double) b->sampled / (double) MAX(sampled, 1)),
                .cache_bytes = MAX(a->cache_bytes, b->cache_bytes),
                .needed_bytes = MAX(a->needed_bytes, b->needed_bytes),
                .charged_bytes = MAX(a->charged_bytes, b->charged_bytes),
                .cpu_periods = a->cpu_periods + b->cpu_periods,
                .throttled_periods = a->throttled_periods + b->throttled_periods,
                .stall = a->stall + b->stall,
                .oom_kills = a->oom_kills + b->oom_kills,
                .evictions = a->evictions + b->evictions,
                .killed_at_bytes = MAX(a->killed_at_bytes, b->killed_at_bytes),
        };
}

void usage_history_add(UsageHistory *history, const UsagePeriod *stretch) {
        if (history->current.watched >= USAGE_PERIOD_USEC) {
                history->previous = history->current;
                history->current = (UsagePeriod){};
        }
        history->current = merge(&history->current, stretch);
}

/* A container that was killed needed more than it got, by an amount that nobody saw. */
static int64_t needed_bytes(const UsagePeriod *period) {
        return MAX(period->needed_bytes, request_for(period->killed_at_bytes));
}

/* The need stays, or advice that has just been applied would be taken back. */
static void forget_harm(UsagePeriod *period) {
        period->needed_bytes = needed_bytes(period);
        period->stall = period->oom_kills = period->evictions = period->killed_at_bytes = 0;
}

void usage_history_set_resources(UsageHistory *history, int64_t request_bytes, int64_t limit_bytes) {
        if (request_bytes == history->request_bytes && limit_bytes == history->limit_bytes)
                return;
        history->request_bytes = request_bytes;
        history->limit_bytes = limit_bytes;
        forget_harm(&history->current);
        forget_harm(&history->previous);
}

UsagePeriod usage_history_total(const UsageHistory *history) {
        return merge(&history->previous, &history->current);
}

Advice usage_advice(const UsageHistory *history, const AdviceRules *rules) {
        const UsagePeriod total = usage_history_total(history);
        int64_t has = history->request_bytes, limit = history->limit_bytes;
        int64_t needed = needed_bytes(&total);
        int64_t request = MAX(request_for(needed), rules->least_bytes);

        if (rules->keeps_cache)
                request = MAX(request, MIN(has, request_for(total.charged_bytes)));
        if (history->leak_bytes_per_minute > 0)
                request = MAX(request, has);
        /* A request that is from 5% to 30% above the need is not worth a restart. */
        if (has >= needed + needed / 20 && has <= MAX(needed + needed / 10 * 3, request) && has > 0)
                request = has;

        /* Equal values stay equal, so that the pod keeps its QoS class. Any other limit is never lowered. */
        if (limit > 0 && limit == has)
                limit = request;
        else if (limit > 0 && limit < request)
                limit = request_for(request);
        return (Advice){ request, limit };
}
