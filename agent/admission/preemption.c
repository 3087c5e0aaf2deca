/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/preemption.h"

#include "base/text.h"
#include "cgroup/sizing.h"

typedef struct Candidate {
        const PodSpec *spec;
        size_t index;
        QosClass qos;
        bool goes;
} Candidate;
typedef ARRAY(Candidate) CandidateList;

int64_t resource_amount(const char *resource, Quantity quantity) {
        return streq(resource, RESOURCE_CPU) ? quantity_to_millis(quantity) : quantity_to_units(quantity);
}

int64_t pod_demand(const PodSpec *spec, const char *resource) {
        return streq(resource, RESOURCE_PODS) ? 1 : resource_amount(resource, pod_request(spec, resource));
}

static bool may_preempt(const PodSpec *spec, const PodSpec *other) {
        if (!pod_is_critical(other))
                return true;
        return spec->priority.set && other->priority.set && other->priority.value < spec->priority.value;
}

static void subtract_pod(ShortfallList *shortfalls, const PodSpec *spec) {
        FOREACH_ITEM(shortfall, *shortfalls)
                shortfall->amount -= MIN(shortfall->amount, pod_demand(spec, shortfall->resource));
}

static bool is_covered(const ShortfallList *shortfalls) {
        FOREACH_ITEM(shortfall, *shortfalls)
                if (shortfall->amount > 0)
                        return false;
        return true;
}

/* How much the pod's going would leave lacking. Each resource weighs the same, whatever its unit. */
static double distance(const ShortfallList *shortfalls, const PodSpec *spec) {
        double sum = 0;

        FOREACH_ITEM(shortfall, *shortfalls) {
                int64_t left = shortfall->amount - pod_demand(spec, shortfall->resource);
                double share = left > 0 ? (double) left / (double) shortfall->amount : 0;

                sum += share * share;
        }
        return sum;
}

static bool is_better_victim(const ShortfallList *shortfalls, const PodSpec *a, const PodSpec *b) {
        double distance_a = distance(shortfalls, a), distance_b = distance(shortfalls, b);
        int64_t memory_a = pod_demand(a, RESOURCE_MEMORY), memory_b = pod_demand(b, RESOURCE_MEMORY);

        if (distance_a != distance_b)
                return distance_a < distance_b;
        if (memory_a != memory_b)
                return memory_a < memory_b;
        return pod_demand(a, RESOURCE_CPU) <= pod_demand(b, RESOURCE_CPU);
}

/* Of the class, marks only as many as it takes to cover what the marked pods of other classes leave. */
static void spare_class(const CandidateList *candidates, QosClass qos, ShortfallList *shortfalls) {
        FOREACH_ITEM(candidate, *candidates)
                if (candidate->qos == qos)
                        candidate->goes = false;
                else if (candidate->goes)
                        subtract_pod(shortfalls, candidate->spec);

        while (!is_covered(shortfalls)) {
                Candidate *best = NULL;

                FOREACH_ITEM(candidate, *candidates)
                        if (candidate->qos == qos && !candidate->goes &&
                            (!best || is_better_victim(shortfalls, candidate->spec, best->spec)))
                                best = candidate;
                if (!best)
                        return;
                best->goes = true;
                subtract_pod(shortfalls, best->spec);
        }
}

int preemption_choose(const PodSpec *spec, const PodSpec *const *residents, size_t n_residents,
                      ShortfallList *shortfalls, IndexList *ret) {
        _cleanup_(arena_done) Arena arena = {};
        CandidateList candidates = { .items = arena_new(&arena, Candidate, n_residents) };
        Shortfall *whole = arena_new(&arena, Shortfall, shortfalls->count);
        _cleanup_free_ size_t *victims = calloc(n_residents + 1, sizeof(size_t));
        size_t n_victims = 0;

        if (!candidates.items || !whole || !victims)
                return -ENOMEM;
        for (size_t i = 0; i < shortfalls->count; i++)
                whole[i] = shortfalls->items[i];

        /* At first all of them go. Then each class keeps what it can, the best class first. */
        for (size_t i = 0; i < n_residents; i++)
                if (may_preempt(spec, residents[i]))
                        candidates.items[candidates.count++] = (Candidate){
                                .spec = residents[i],
                                .index = i,
                                .qos = pod_qos_class(residents[i]),
                                .goes = true,
                        };
        for (QosClass qos = QOS_GUARANTEED; qos < QOS_COUNT; qos++) {
                for (size_t i = 0; i < shortfalls->count; i++)
                        shortfalls->items[i] = whole[i];
                spare_class(&candidates, qos, shortfalls);
                if (!is_covered(shortfalls))
                        return -ENOSPC;
        }

        for (QosClass qos = QOS_COUNT; qos-- > 0;)
                FOREACH_ITEM(candidate, candidates)
                        if (candidate->goes && candidate->qos == qos)
                                victims[n_victims++] = candidate->index;

        *ret = (IndexList){ TAKE_PTR(victims), n_victims };
        return 0;
}
