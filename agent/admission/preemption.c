/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/preemption.h"

#include "cgroup/sizing.h"

typedef struct Candidate {
        const PodSpec *spec;
        size_t index;
        QosClass qos;
        bool is_victim;
} Candidate;
typedef ARRAY(Candidate) CandidateList;

int64_t resource_amount(const char *resource, Quantity quantity) {
        return streq(resource, RESOURCE_CPU) ? quantity_to_millis(quantity) : quantity_to_units(quantity);
}

int64_t pod_requested_amount(const PodSpec *spec, const char *resource) {
        return streq(resource, RESOURCE_PODS) ? 1 : resource_amount(resource, pod_request(spec, resource));
}

static bool may_preempt(const PodSpec *spec, const PodSpec *other) {
        if (!pod_is_critical(other))
                return true;
        return spec->priority.set && other->priority.set && other->priority.value < spec->priority.value;
}

static void subtract_pod(InsufficientResources *insufficient, const PodSpec *spec) {
        FOREACH_ITEM(item, *insufficient)
                item->amount -= MIN(item->amount, pod_requested_amount(spec, item->resource));
}

static bool is_enough(const InsufficientResources *insufficient) {
        FOREACH_ITEM(item, *insufficient)
                if (item->amount > 0)
                        return false;
        return true;
}

/* How much is still lacking after the pod's preemption. All resources weigh the same, whatever the unit. */
static double distance(const InsufficientResources *insufficient, const PodSpec *spec) {
        double sum = 0;

        FOREACH_ITEM(item, *insufficient) {
                int64_t left = item->amount - pod_requested_amount(spec, item->resource);
                double share = left > 0 ? (double) left / (double) item->amount : 0;

                sum += share * share;
        }
        return sum;
}

static bool is_better_victim(const InsufficientResources *insufficient, const PodSpec *a, const PodSpec *b) {
        double distance_a = distance(insufficient, a), distance_b = distance(insufficient, b);
        int64_t memory_a = pod_requested_amount(a, RESOURCE_MEMORY),
                memory_b = pod_requested_amount(b, RESOURCE_MEMORY);

        if (distance_a != distance_b)
                return distance_a < distance_b;
        if (memory_a != memory_b)
                return memory_a < memory_b;
        return pod_requested_amount(a, RESOURCE_CPU) <= pod_requested_amount(b, RESOURCE_CPU);
}

/* Of one QoS class, keeps only as many victims as are needed beside those of the other classes. */
static void spare_class(const CandidateList *candidates, QosClass qos, InsufficientResources *insufficient) {
        FOREACH_ITEM(candidate, *candidates)
                if (candidate->qos == qos)
                        candidate->is_victim = false;
                else if (candidate->is_victim)
                        subtract_pod(insufficient, candidate->spec);

        while (!is_enough(insufficient)) {
                Candidate *best = NULL;

                FOREACH_ITEM(candidate, *candidates)
                        if (candidate->qos == qos && !candidate->is_victim &&
                            (!best || is_better_victim(insufficient, candidate->spec, best->spec)))
                                best = candidate;
                if (!best)
                        return;
                best->is_victim = true;
                subtract_pod(insufficient, best->spec);
        }
}

int preemption_choose(const PodSpec *spec, const PodSpec *const *active_pods, size_t n_active,
                      InsufficientResources *insufficient, IndexList *victims) {
        _cleanup_(arena_done) Arena arena = {};
        CandidateList candidates = { .items = arena_new(&arena, Candidate, n_active) };
        InsufficientResource *whole = arena_new(&arena, InsufficientResource, insufficient->count);

        if (arena.exhausted)
                return -ENOMEM;
        memcpy(whole, insufficient->items, insufficient->count * sizeof(*whole));

        /* At first all candidates are victims. Then each QoS class is spared as far as possible, the best
         * class first. */
        for (size_t i = 0; i < n_active; i++)
                if (may_preempt(spec, active_pods[i]))
                        candidates.items[candidates.count++] =
                                (Candidate){ active_pods[i], i, pod_qos_class(active_pods[i]),
                                             .is_victim = true };
        for (QosClass qos = QOS_GUARANTEED; qos < QOS_COUNT; qos++) {
                memcpy(insufficient->items, whole, insufficient->count * sizeof(*whole));
                spare_class(&candidates, qos, insufficient);
                if (!is_enough(insufficient))
                        return -ENOSPC;
        }

        for (QosClass qos = QOS_COUNT; qos-- > 0;)
                FOREACH_ITEM(candidate, candidates)
                        if (candidate->is_victim && candidate->qos == qos &&
                            !ARRAY_PUSH(*victims, candidate->index))
                                return -ENOMEM;
        return 0;
}
