/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/victims.h"

#define SEARCH_STEPS_MAX 200000

typedef struct Search {
        const VictimCandidates *items;
        size_t n_resources;
        ResourceAmounts need;     /* what is still lacking after the picks; may be negative */
        ResourceAmounts *largest; /* at i: the most that any one candidate up to i requests */
        size_t *picks;
        long steps_left;
} Search;

static void adjust(Search *search, const VictimCandidate *candidate, int sign) {
        for (size_t d = 0; d < search->n_resources; d++)
                search->need.of[d] += sign * candidate->amounts->of[d];
}

/* Whether count pods that each request this much would be enough. */
static bool could_suffice(const Search *search, const ResourceAmounts *each, size_t count) {
        for (size_t d = 0; d < search->n_resources; d++)
                if (search->need.of[d] > each->of[d] * (__int128) count)
                        return false;
        return true;
}

static bool is_enough(const Search *search) {
        return could_suffice(search, &(ResourceAmounts){}, 0);
}

/* How much of what is lacking the candidate would free. Each resource weighs the same, whatever its unit. */
static double share_freed(const Search *search, const VictimCandidate *candidate) {
        double sum = 0;

        for (size_t d = 0; d < search->n_resources; d++)
                if (search->need.of[d] > 0)
                        sum += (double) MIN(candidate->amounts->of[d], search->need.of[d]) /
                               (double) search->need.of[d];
        return sum;
}

/* Finds a set that is enough, if there is one, and so an upper bound for the exact search. */
static bool choose_greedily(Search *search, size_t *ret_count) {
        const VictimCandidates *items = search->items;

        for (*ret_count = 0; !is_enough(search); ++*ret_count) {
                VictimCandidate *best = NULL;
                double best_share = 0;

                FOREACH_ITEM(candidate, *items) {
                        double share = candidate->chosen ? 0 : share_freed(search, candidate);

                        if (share > best_share) {
                                best_share = share;
                                best = candidate;
                        }
                }
                if (!best)
                        return false;
                best->chosen = true;
                adjust(search, best, -1);
        }

        for (size_t i = items->count; i-- > 0;) {
                VictimCandidate *candidate = &items->items[i];

                if (!candidate->chosen)
                        continue;
                adjust(search, candidate, +1);
                candidate->chosen = !is_enough(search);
                if (candidate->chosen)
                        adjust(search, candidate, -1);
                else
                        --*ret_count;
        }
        return true;
}

/* Picks count candidates from those before end, trying first the sets whose last member is earliest. */
static bool pick(Search *search, size_t count, size_t end) {
        if (count == 0)
                return is_enough(search);

        for (size_t last = count - 1; last < end && search->steps_left-- > 0; last++) {
                if (!could_suffice(search, &search->largest[last], count))
                        continue;
                search->picks[count - 1] = last;
                adjust(search, &search->items->items[last], -1);
                if (pick(search, count - 1, last))
                        return true;
                adjust(search, &search->items->items[last], +1);
        }
        return false;
}

int victims_select(const VictimCandidates *items, const ResourceAmounts *need, size_t n_resources) {
        _cleanup_(arena_done) Arena arena = {};
        Search search = {
                .items = items,
                .n_resources = n_resources,
                .need = *need,
                .largest = arena_new(&arena, ResourceAmounts, items->count),
                .picks = arena_new(&arena, size_t, items->count),
                .steps_left = SEARCH_STEPS_MAX,
        };
        size_t enough;

        if (!search.largest || !search.picks)
                return -ENOMEM;
        if (!choose_greedily(&search, &enough))
                return -ENOSPC;

        search.need = *need;
        for (size_t i = 0; i < items->count; i++)
                for (size_t d = 0; d < n_resources; d++)
                        search.largest[i].of[d] =
                                MAX(items->items[i].amounts->of[d], i > 0 ? search.largest[i - 1].of[d] : 0);

        for (size_t count = 1; count <= enough; count++)
                if (pick(&search, count, items->count)) {
                        FOREACH_ITEM(candidate, *items)
                                candidate->chosen = false;
                        while (count > 0)
                                items->items[search.picks[--count]].chosen = true;
                        break;
                }
        return 0;
}
