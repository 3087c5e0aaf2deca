/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/image-store.h"
#include "eviction/disk/reclaim.h"
#include "helpers.h"

#define SEC USEC_PER_SEC

static void test_thresholds_over_time(void **state) {
        static const struct {
                int64_t seconds, available;
                ShortageKind kind;
                bool is_pressure;
        } rows[] = {
                { 1, 500 },
                { 10, 499, SHORTAGE_NONE, true },
                { 20, 500 },
                { 30, 499, SHORTAGE_NONE, true },
                { 50, 499, SHORTAGE_SOFT, true },
                { 60, 99, SHORTAGE_EXHAUSTION, true },
                { 70, 149, SHORTAGE_EXHAUSTION, true },
                { 80, 549, SHORTAGE_SOFT, true },
                { 90, 550 },
        };
        _cleanup_(config_freep) Config *config = config_from_settings(
                "evictionHard: {imagefs.available: '100'}\nevictionSoft: {imagefs.available: 50%}\n"
                "evictionSoftGracePeriod: {imagefs.available: 20s}\nevictionMinimumReclaim: {imagefs.available: '50'}");
        SignalStatus statuses[SIGNAL_COUNT] = {};

        FOREACH_ITEM(row, CASES(rows)) {
                const SignalStatus *worst;

                signal_status_update(&statuses[SIGNAL_IMAGEFS], SIGNAL_IMAGEFS, &config->eviction, 1000,
                                     row->available, row->seconds * SEC);
                worst = worst_signal(statuses, PRESSURE_DISK);
                expect_int(AT("%jd s", (intmax_t) row->seconds),
                           worst ? worst->shortage.kind : SHORTAGE_NONE, row->kind);
                expect_int(AT("%jd s", (intmax_t) row->seconds),
                           signals_show_pressure(statuses, PRESSURE_DISK), row->is_pressure);
                assert_null(worst_signal(statuses, PRESSURE_PIDS));
        }
}

static void test_a_hard_threshold_comes_first_and_an_unknown_signal_never(void **state) {
        EvictionConfig config = eviction_config_defaults();
        SignalStatus statuses[SIGNAL_COUNT] = { [SIGNAL_NODEFS].shortage.kind = SHORTAGE_SOFT };

        signal_status_update(&statuses[SIGNAL_NODEFS_INODES], SIGNAL_NODEFS_INODES, &config, 0, 0, SEC);
        assert_ptr_equal(worst_signal(statuses, PRESSURE_DISK), &statuses[SIGNAL_NODEFS]);
        signal_status_update(&statuses[SIGNAL_IMAGEFS], SIGNAL_IMAGEFS, &config, 100, 1, SEC);
        assert_ptr_equal(worst_signal(statuses, PRESSURE_DISK), &statuses[SIGNAL_IMAGEFS]);
}

typedef struct Row {
        int64_t seconds;
        ReclaimStep step;
        ReclaimInputs inputs;
} Row;

#define HARD .kind = SHORTAGE_EXHAUSTION
#define SOFT .kind = SHORTAGE_SOFT

static void play(const Row *rows, size_t count) {
        Reclaim reclaim = {};

        for (size_t i = 0; i < count; i++) {
                ReclaimInputs inputs = rows[i].inputs;

                inputs.now = rows[i].seconds * SEC;
                expect_int(AT("row %zu", i), reclaim_next(&reclaim, &inputs), rows[i].step);
        }
}

static void test_a_round_collects_before_it_evicts(void **state) {
        static const Row rows[] = {
                { 1, RECLAIM_IDLE },
                { 10, RECLAIM_CONTAINERS, { HARD } },
                { 11, RECLAIM_WAIT, { HARD, .pods_releasing = true } },
                { 12, RECLAIM_WAIT, { HARD } },
                { 25, RECLAIM_WAIT, { HARD } },
                { 30, RECLAIM_WAIT, { HARD, .has_risen = true } },
                { 31, RECLAIM_IMAGES, { HARD } },
                { 32, RECLAIM_WAIT, { HARD, .removing_images = true } },
                { 33, RECLAIM_MEASURE, { HARD } },
                { 34, RECLAIM_WAIT, { HARD, .measuring = true, .has_measurement = true } },
                { 35, RECLAIM_MEASURE, { HARD } },
                { 36, RECLAIM_EVICT, { HARD, .has_measurement = true } },
                { 37, RECLAIM_IDLE },
                { 38, RECLAIM_CONTAINERS, { HARD } },
        };

        play(rows, ELEMENTSOF(rows));
}

static void test_a_victims_layers_are_waited_for(void **state) {
        static const struct {
                int64_t in_layers, seconds, available;
                ReclaimStep step;
        } cases[] = {
                { 300, 29, 1100, RECLAIM_WAIT },      { 300, 30, 1100, RECLAIM_CONTAINERS },
                { 300, 3, 1400, RECLAIM_CONTAINERS }, { 1, 3, 0, RECLAIM_CONTAINERS },
                { 1, 2, 1400, RECLAIM_WAIT },
        };
        const SignalStatus status = { .observation = { .now = SEC, .by_scope[SCOPE_NODE].available = 1000 },
                                      .shortage.deficit = 500 };

        FOREACH_ITEM(c, CASES(cases)) {
                Reclaim reclaim = { .last = RECLAIM_EVICT, .last_at = SEC };

                reclaim_record_victim(&reclaim, &status, 400, c->in_layers);
                expect_int(AT("case %td", c - cases),
                           reclaim_next(&reclaim, &(ReclaimInputs){ HARD, .now = SEC + c->seconds * SEC,
                                                                    .available = c->available }),
                           c->step);
        }
}

static void test_slow_images_hold_up_only_a_soft_shortage(void **state) {
        static const Row rows[] = {
                { 1, RECLAIM_CONTAINERS, { SOFT } },
                { 1, RECLAIM_IMAGES, { SOFT } },
                { 60, RECLAIM_WAIT, { SOFT, .removing_images = true } },
                { 61, RECLAIM_MEASURE, { HARD, .removing_images = true } },
        };

        play(rows, ELEMENTSOF(rows));
}

static void test_rounds_that_come_to_nothing(void **state) {
        static const Row rows[] = {
                { 1, RECLAIM_CONTAINERS, { HARD } },
                { 1, RECLAIM_IMAGES, { HARD } },
                { 1, RECLAIM_MEASURE, { HARD } },
                /* A pod left for another cause. */
                { 2, RECLAIM_WAIT, { HARD, .pods_releasing = true, .has_measurement = true } },
                { 19, RECLAIM_CONTAINERS, { HARD, .has_measurement = true } },
                { 19, RECLAIM_IMAGES, { HARD } },
                { 19, RECLAIM_MEASURE, { HARD } },
                /* Nobody could go. */
                { 20, RECLAIM_EVICT, { HARD, .has_measurement = true } },
                { 21, RECLAIM_IDLE, { HARD } },
                { 30, RECLAIM_CONTAINERS, { HARD } },
        };

        play(rows, ELEMENTSOF(rows));
}

static void test_slow_walks_are_made_less_often(void **state) {
        assert_true(volume_walk_pause(0) < 10 * SEC);
        assert_int_equal(volume_walk_pause(3 * SEC), 30 * SEC);
        assert_int_equal(volume_walk_pause(600 * SEC), 120 * SEC);
}

static void test_the_age_of_images(void **state) {
        Cri__Image old = { .id = "old" }, new = { .id = "new" }, *items[] = { &old, &new };
        _cleanup_(image_store_done) ImageStore store = {};

        image_store_update(&store, &(Cri__ListImagesResponse){ .images = items, .n_images = 1 }, SEC);
        assert_int_equal(image_store_age(&store, "new", 2 * SEC), 0);
        for (int seconds = 2; seconds <= 3; seconds++)
                image_store_update(&store, &(Cri__ListImagesResponse){ .images = items, .n_images = 2 },
                                   seconds * SEC);
        assert_int_equal(image_store_age(&store, "old", 9 * SEC), USEC_INFINITY);
        assert_int_equal(image_store_age(&store, "new", 9 * SEC), 7 * SEC);

        /* One that is pulled again starts anew. */
        image_store_update(&store, &(Cri__ListImagesResponse){}, 10 * SEC);
        image_store_update(&store, &(Cri__ListImagesResponse){ .images = items, .n_images = 1 }, 11 * SEC);
        assert_int_equal(image_store_age(&store, "old", 12 * SEC), SEC);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_thresholds_over_time),
                cmocka_unit_test(test_a_hard_threshold_comes_first_and_an_unknown_signal_never),
                cmocka_unit_test(test_a_round_collects_before_it_evicts),
                cmocka_unit_test(test_a_victims_layers_are_waited_for),
                cmocka_unit_test(test_slow_images_hold_up_only_a_soft_shortage),
                cmocka_unit_test(test_rounds_that_come_to_nothing),
                cmocka_unit_test(test_slow_walks_are_made_less_often),
                cmocka_unit_test(test_the_age_of_images),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
