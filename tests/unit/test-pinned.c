/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/pinned.h"
#include "helpers.h"

static const Thresholds thresholds = { .hard = 100 * MIB };

static void test_when_slab_is_tested(void **state) {
        /* In seconds and mebibytes. The last test was at 100 s, with a headroom of 150 and 20 in doubt. */
        static const struct {
                const char *label;
                int64_t seconds, headroom, rate, doubtful, pinned;
                bool is_due;
        } cases[] = {
                { "far from the threshold", 101, 900, 0, 500 },
                { "but closing in fast", 101, 900, 800, 500, 0, true },
                { "near it", 101, 150, 0, 50, 0, true },
                { "with little that is new", 101, 150, 0, 40 },
                { "with a fresh result", 101, 110, 0, 20, 300 },
                { "with an old one", 200, 110, 0, 20, 300, true },
                { "on an idle node", 200, 150, 0, 20, 300 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                SlabTestInputs last = { 100 * USEC_PER_SEC, 150 * MIB, 0, 20 * MIB };
                const SlabTestInputs inputs = { c->seconds * USEC_PER_SEC, c->headroom * MIB, c->rate * MIB,
                                                c->doubtful * MIB, c->pinned * MIB };

                expect_int(c->label, slab_test_is_due(&last, &inputs, &thresholds), c->is_due);
                assert_false(slab_test_is_due(&last, &inputs, &(Thresholds){}));
        }
}

static void test_page_cache_explains_some_slab(void **state) {
        assert_int_equal(slab_maybe_pinned(30 * MIB, GIB), 0);
        assert_int_equal(slab_maybe_pinned(30 * MIB, 0), 30 * MIB);
}

static void test_dirty_pages_count_once_their_writeback_is_stuck(void **state) {
        static const struct {
                int64_t milliseconds, dirty, writeback, stuck;
                bool looks_again;
        } rows[] = {
                { 1000, 300, 0 },
                { 9000, 300, 0 }, /* not due for writeback yet */
                { 10000, 300, 10, 0, true },
                { 11000, 280, 10, 0, true },
                { 11500, 290, 10, 0, true },
                { 12000, 290, 10, 270 },
                { 13000, 310, 10, 290 },
                { 14000, 300, 10, 0, true },
                { 15000, 20, 20 },
                { 17000, 20, 20 },
        };
        Writeback writeback = {};

        FOREACH_ITEM(row, CASES(rows)) {
                expect_int(AT("row %td", row - rows),
                           writeback_update(&writeback, row->dirty * MIB, row->writeback * MIB, &thresholds,
                                            row->milliseconds * USEC_PER_MSEC),
                           row->stuck * MIB);
                expect_int(AT("row %td", row - rows), writeback_next_check(&writeback) != USEC_INFINITY,
                           row->looks_again);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_when_slab_is_tested),
                cmocka_unit_test(test_page_cache_explains_some_slab),
                cmocka_unit_test(test_dirty_pages_count_once_their_writeback_is_stuck),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
