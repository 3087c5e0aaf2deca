/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/id-range.h"
#include "helpers.h"

#define U ID_RANGE_UNIT

static void test_choosing_a_range(void **state) {
        struct {
                const char *label;
                IdRange pool;
                uint32_t count;
                IdRange taken[3];
                uint32_t first; /* 0 for none */
        } cases[] = {
                { "never the host's own", { 0, 4 * U }, U, {}, U },
                { "aligned", { 100000, 4 * U }, U, {}, 2 * U },
                { "a gap", { U, 9 * U }, U, { { 4 * U, U }, { U, U }, { 2 * U, U } }, 3 * U },
                { "a gap that is too small",
                  { 2 * U, 8 * U },
                  2 * U,
                  { { 2 * U, U }, { 5 * U, U } },
                  6 * U },
                { "taken outside the pool", { 8 * U, U }, U, { { U, U }, { 20 * U, U } }, 8 * U },
                { "full", { U, 2 * U }, U, { { U, 2 * U } }, 0 },
                { "the highest id", { UINT32_MAX - U + 1, U }, U, {}, 0 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                IdRange range;

                expect_int(c->label,
                           id_range_choose(c->pool, c->count, c->taken, 3, &range) ? range.first : 0,
                           c->first);
        }
}

static void test_reading_subordinate_ids(void **state) {
        IdRange range;

        assert_int_equal(id_range_find_subordinate("kubelet2:1:2\n#kubelet:3:4\n\nkubelet:65536:7208960\r\n",
                                                   "kubelet", &range),
                         0);
        assert_int_equal(range.first, 65536);
        assert_int_equal(range.count, 7208960);
        assert_int_equal(id_range_find_subordinate("alice:100000:65536", "kubelet", &range), -ENOENT);
        assert_int_equal(id_range_find_subordinate("kubelet:65536", "kubelet", &range), -EBADMSG);
        assert_int_equal(id_range_find_subordinate("kubelet:-1:5", "kubelet", &range), -EBADMSG);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_choosing_a_range),
                cmocka_unit_test(test_reading_subordinate_ids),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
