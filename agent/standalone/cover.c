/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/cover.h"

#define SEARCH_STEPS_MAX 200000

typedef struct Search {
        const CoverItems *items;
        size_t n_dimensions;
        Amounts need;     /* what the picks leave; may be negative */
        Amounts *largest; /* at i: of any one item up to i */
        size_t *picks;
        long steps_left;
} Search;

static void adjust(Search *search, const CoverItem *item, int sign) {
        for (size_t d = 0; d < search->n_dimensions; d++)
                search->need.of[d] += sign * item->amounts->of[d];
}

static bool could_cover(const Search *search, const Amounts *each, size_t count) {
        for (size_t d = 0; d < search->n_dimensions; d++)
                if (search->need.of[d] > each->of[d] * (__int128) count)
                        return false;
        return true;
}

static bool is_covered(const Search *search) {
        return could_cover(search, &(Amounts){}, 0);
}

/* Each dimension weighs the same, whatever its unit. */
static double share_covered(const Search *search, const CoverItem *item) {
        double sum = 0;

        for (size_t d = 0; d < search->n_dimensions; d++)
                if (search->need.of[d] > 0)
                        sum += (double) MIN(item->amounts->of[d], search->need.of[d]) /
                               (double) search->need.of[d];
        return sum;
}

static bool choose_greedily(Search *search, size_t *ret_count) {
        const CoverItems *items = search->items;

        for (*ret_count = 0; !is_covered(search); ++*ret_count) {
                CoverItem *best = NULL;
                double best_share = 0;

                FOREACH_ITEM(item, *items) {
                        double share = item->chosen ? 0 : share_covered(search, item);

                        if (share > best_share) {
                                best_share = share;
                                best = item;
                        }
                }
                if (!best)
                        return false;
                best->chosen = true;
                adjust(search, best, -1);
        }

        for (size_t i = items->count; i-- > 0;) {
                CoverItem *item = &items->items[i];

                if (!item->chosen)
                        continue;
                adjust(search, item, +1);
                item->chosen = !is_covered(search);
                if (item->chosen)
                        adjust(search, item, -1);
                else
                        --*ret_count;
        }
        return true;
}

/* Picks count items from those before end, trying the sets whose last item is earliest first. */
static bool pick(Search *search, size_t count, size_t end) {
        if (count == 0)
                return is_covered(search);

        for (size_t last = count - 1; last < end && search->steps_left-- > 0; last++) {
                if (!could_cover(search, &search->largest[last], count))
                        continue;
                search->picks[count - 1] = last;
                adjust(search, &search->items->items[last], -1);
                if (pick(search, count - 1, last))
                        return true;
                adjust(search, &search->items->items[last], +1);
        }
        return false;
}

int cover_choose(const CoverItems *items, const Amounts *need, size_t n_dimensions) {
        _cleanup_(arena_done) Arena arena = {};
        Search search = {
                .items = items,
                .n_dimensions = n_dimensions,
                .need = *need,
                .largest = arena_new(&arena, Amounts, items->count),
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
                for (size_t d = 0; d < n_dimensions; d++)
                        search.largest[i].of[d] =
                                MAX(items->items[i].amounts->of[d], i > 0 ? search.largest[i - 1].of[d] : 0);

        for (size_t count = 1; count <= enough; count++)
                if (pick(&search, count, items->count)) {
                        FOREACH_ITEM(item, *items)
                                item->chosen = false;
                        while (count > 0)
                                items->items[search.picks[--count]].chosen = true;
                        break;
                }
        return 0;
}
