/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/ranking.h"

#include "api/pod/qos.h"
#include "api/pod/resources.h"
#include "eviction/growth.h"

int64_t pod_eviction_priority(const PodSpec *spec, bool in_cluster) {
        return in_cluster && pod_is_critical(spec) ? MAX(spec->priority.value, PRIORITY_SYSTEM_CRITICAL)
                                                   : spec->priority.value;
}

int64_t pod_kubelet_request(const PodSpec *spec, const char *resource) {
        const ResourceList *own = spec->resources.bounds;
        Quantity request = own[BOUND_REQUEST].count + own[BOUND_LIMIT].count > 0
                                   ? resource_get(&own[BOUND_REQUEST], resource)
                                   : pod_aggregate(spec, BOUND_REQUEST, resource).total;

        if (request.nanos == 0)
                return 0;
        return quantity_to_units(quantity_add(request, resource_get(&spec->overhead, resource)));
}

bool candidate_is_exempt(const Candidate *candidate) {
        return candidate->priority >= PRIORITY_SYSTEM_CRITICAL;
}

static int64_t excess(const Candidate *candidate, RankOrder order) {
        if (order == ORDER_KUBELET)
                return candidate->working_set_bytes - candidate->kubelet_request_bytes;
        return (order == ORDER_SQUEEZE ? candidate->charged_bytes : candidate->usage) - candidate->request;
}

/* The higher value goes first. */
static int64_t key_value(const Candidate *candidate, RankKey key, RankOrder order) {
        switch (key) {
        case RANK_KEY_EXEMPT:
                return !candidate_is_exempt(candidate);
        case RANK_KEY_REQUEST:
                /* Nobody can request inodes or processes. */
                if (order == ORDER_INODES)
                        return candidate->usage > 0;
                return order != ORDER_PIDS && excess(candidate, order) > 0;
        case RANK_KEY_PRIORITY:
                return -candidate->priority;
        case RANK_KEY_GROWTH:
                return order != ORDER_KUBELET && candidate->growing ? candidate->growth_bytes : 0;
        case RANK_KEY_EXCESS:
                return excess(candidate, order);
        case RANK_KEY_AGE:
                break;
        }
        return candidate->id;
}

RankKey ranking_deciding_key(const Candidate *a, const Candidate *b, RankOrder order) {
        RankKey key = RANK_KEY_EXEMPT;

        while (key < RANK_KEY_AGE && key_value(a, key, order) == key_value(b, key, order))
                key++;
        return key;
}

static bool goes_before(const Candidate *a, const Candidate *b, RankOrder order) {
        RankKey key = ranking_deciding_key(a, b, order);

        return key_value(a, key, order) > key_value(b, key, order);
}

static void swap(Candidate *a, Candidate *b) {
        Candidate kept = *a;

        *a = *b;
        *b = kept;
}

static void sift_down(Candidate *heap, size_t parent, size_t count, RankOrder order) {
        for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
                if (child + 1 < count && goes_before(&heap[child], &heap[child + 1], order))
                        child++;
                if (!goes_before(&heap[parent], &heap[child], order))
                        return;
                swap(&heap[parent], &heap[child]);
        }
}

void ranking_sort(Candidate *candidates, size_t count, RankOrder order) {
        int64_t most_growth = 0;

        for (size_t i = 0; i < count; i++)
                most_growth = MAX(most_growth, candidates[i].growth_bytes);
        for (size_t i = 0; i < count; i++)
                candidates[i].growing = candidates[i].growth_bytes >= MAX(most_growth / 4, GROWTH_MIN_BYTES);

        /* A heap sort, because qsort() allocates and this runs when memory is short. */
        for (size_t i = count / 2; i > 0; i--)
                sift_down(candidates, i - 1, count, order);
        for (size_t end = count; end > 1; end--) {
                swap(&candidates[0], &candidates[end - 1]);
                sift_down(candidates, 0, end - 1, order);
        }
}

static const struct {
        const char *name, *reason;
} key_words[] = {
        [RANK_KEY_EXEMPT] = { "exempt", "it is the last that is not system-critical" },
        [RANK_KEY_REQUEST] = { "request", "it is above its request" },
        [RANK_KEY_PRIORITY] = { "priority", "its priority is lower" },
        [RANK_KEY_GROWTH] = { "growth", "it is growing faster" },
        [RANK_KEY_EXCESS] = { "excess", "it uses more, measured against its request" },
        [RANK_KEY_AGE] = { "age", "it is newer" },
};

const char *rank_key_name(RankKey key) {
        return key_words[key].name;
}

const char *rank_key_reason(RankKey key, RankOrder order) {
        if (order == ORDER_INODES && (key == RANK_KEY_REQUEST || key == RANK_KEY_EXCESS))
                return "it uses more inodes";
        if (order == ORDER_PIDS && key == RANK_KEY_EXCESS)
                return "it has more processes";
        return key_words[key].reason;
}

const Candidate *ranking_fastest_growing(const Candidate *candidates, size_t count) {
        const Candidate *fastest_growing = NULL;

        for (size_t i = 0; i < count; i++)
                if (candidates[i].growing &&
                    (!fastest_growing || candidates[i].growth_bytes > fastest_growing->growth_bytes))
                        fastest_growing = &candidates[i];
        return fastest_growing;
}
