/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/ranking.h"

#include "model/local-policy.h"

/* Past growth counts half after this long, or after this much newer growth among all pods. */
#define GROWTH_HALF_USEC USEC_PER_SEC
#define GROWTH_HALF_BYTES (16 * MIB)

/* Below this, a rise may be the kernel's per-CPU charge batches rather than growth. */
#define GROWTH_MIN_BYTES (MIB / 2)

int64_t growth_rise(const Growth *growth, int64_t usage_bytes) {
        return growth->sampled ? MAX(usage_bytes - growth->usage_bytes, 0) : 0;
}

void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes) {
        double kept = (double) GROWTH_HALF_USEC / (double) (GROWTH_HALF_USEC + elapsed) *
                      (double) GROWTH_HALF_BYTES / (double) (GROWTH_HALF_BYTES + total_rise_bytes);
        int64_t change = growth->sampled ? usage_bytes - growth->usage_bytes : 0;

        *growth = (Growth){
                .sampled = true,
                .usage_bytes = usage_bytes,
                .bytes = MAX((int64_t) ((double) growth->bytes * kept) + change, 0),
        };
}

bool candidate_is_exempt(const Candidate *candidate) {
        return candidate->priority >= PRIORITY_SYSTEM_CRITICAL;
}

/* The higher value goes first. */
static int64_t key_value(const Candidate *candidate, RankKey key) {
        switch (key) {
        case RANK_KEY_EXEMPT:
                return !candidate_is_exempt(candidate);
        case RANK_KEY_REQUEST:
                return candidate->usage_bytes > candidate->request_bytes;
        case RANK_KEY_PRIORITY:
                return -candidate->priority;
        case RANK_KEY_GROWTH:
                return candidate->growing ? candidate->growth_bytes : 0;
        case RANK_KEY_EXCESS:
                return candidate->usage_bytes - candidate->request_bytes;
        case RANK_KEY_AGE:
                break;
        }
        return (int64_t) candidate->id;
}

RankKey ranking_deciding_key(const Candidate *a, const Candidate *b) {
        RankKey key = RANK_KEY_EXEMPT;

        while (key < RANK_KEY_AGE && key_value(a, key) == key_value(b, key))
                key++;
        return key;
}

static bool goes_before(const Candidate *a, const Candidate *b) {
        RankKey key = ranking_deciding_key(a, b);

        return key_value(a, key) > key_value(b, key);
}

static void swap(Candidate *a, Candidate *b) {
        Candidate kept = *a;

        *a = *b;
        *b = kept;
}

static void sift_down(Candidate *heap, size_t parent, size_t count) {
        for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
                if (child + 1 < count && goes_before(&heap[child], &heap[child + 1]))
                        child++;
                if (!goes_before(&heap[parent], &heap[child]))
                        return;
                swap(&heap[parent], &heap[child]);
        }
}

void ranking_sort(Candidate *candidates, size_t count) {
        int64_t most_growth = 0;

        for (size_t i = 0; i < count; i++)
                most_growth = MAX(most_growth, candidates[i].growth_bytes);
        for (size_t i = 0; i < count; i++)
                candidates[i].growing = candidates[i].growth_bytes >= MAX(most_growth / 4, GROWTH_MIN_BYTES);

        /* A heap sort, because qsort() allocates and this runs when memory is short. */
        for (size_t i = count / 2; i > 0; i--)
                sift_down(candidates, i - 1, count);
        for (size_t end = count; end > 1; end--) {
                swap(&candidates[0], &candidates[end - 1]);
                sift_down(candidates, 0, end - 1);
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

const char *rank_key_reason(RankKey key) {
        return key_words[key].reason;
}

const Candidate *ranking_grower(const Candidate *candidates, size_t count) {
        const Candidate *grower = NULL;

        for (size_t i = 0; i < count; i++)
                if (candidates[i].growing && (!grower || candidates[i].growth_bytes > grower->growth_bytes))
                        grower = &candidates[i];
        return grower;
}

size_t ranking_victims(const Candidate *candidates, size_t count, int64_t needed_bytes) {
        size_t n = 0;

        while (n < count && needed_bytes > 0 && !candidate_is_exempt(&candidates[n]))
                needed_bytes -= candidates[n++].usage_bytes;
        return n;
}
