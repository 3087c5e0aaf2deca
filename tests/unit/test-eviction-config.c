/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/sizing.h"
#include "eviction/shortage.h"
#include "helpers.h"

/* A power of two, small enough that a float's error in a share does not show. */
#define CAPACITY (INT64_C(1) << 20)
#define SEC USEC_PER_SEC

static void test_defaults(void **state) {
        /* kubeadm writes the second. */
        static const char *const settings[] = {
                "", "evictionPressureTransitionPeriod: 0s\nimageMinimumGCAge: 0s"
        };

        FOREACH_ITEM(text, CASES(settings)) {
                _cleanup_(config_freep) Config *config = config_from_settings(*text);
                const EvictionConfig *eviction = &config->eviction;

                assert_int_equal(eviction->max_pod_grace_seconds, 0);
                assert_int_equal(eviction->pressure_transition, 300 * SEC);
                assert_int_equal(eviction->image_minimum_age, 120 * SEC);
                assert_int_equal(eviction->ranking, RANKING_KEELET);
                assert_int_equal(eviction->squeeze, SQUEEZE_EVICT);
                assert_int_equal(eviction->sensor, SENSOR_BPF);
                assert_int_equal(eviction->disabled_hooks, 0);
                assert_true(eviction->storage_limits);
        }
}

static void test_plain_settings(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config = config_decode_settings(
                "evictionMaxPodGracePeriod: -1\nevictionPressureTransitionPeriod: 20s\nimageMinimumGCAge: 1h\n"
                "localStorageCapacityIsolation: false\nkeelet: {evictionRanking: kubelet, sensor: fallback}",
                &problems);

        expect_problem_count(&problems, 0);
        assert_int_equal(config->eviction.max_pod_grace_seconds, -1);
        assert_int_equal(config->eviction.pressure_transition, 20 * SEC);
        assert_int_equal(config->eviction.image_minimum_age, 3600 * SEC);
        assert_false(config->eviction.storage_limits);
        assert_int_equal(config->eviction.ranking, RANKING_KUBELET);
        assert_int_equal(config->eviction.sensor, SENSOR_FALLBACK);
}

static void test_hard_thresholds(void **state) {
        /* Memory of 1Gi; the others of CAPACITY, of which 5%, 10% and 15% are 52428, 104857 and 157286. */
        static const struct {
                const char *settings;
                int64_t amounts[SIGNAL_COUNT];
        } cases[] = {
                { "", { 100 * MIB, 104857, 52428, 157286, 52428, 0 } },
                { "evictionHard: {memory.available: 25%}", { 256 * MIB } },
                { "evictionHard: {}", { 100 * MIB } },
                { "evictionHard: {nodefs.available: 5%}", { 100 * MIB, 52428 } },
                { "evictionHard: {memory.available: 0%}", {} },
                { "evictionHard: {memory.available: 100%}", {} },
                { "evictionHard: {memory.available: 0Mi}", {} },
                { "evictionHard: {memory.available: '0'}", {} },
                { "evictionHard: {}\nmergeDefaultEvictionSettings: true",
                  { 100 * MIB, 104857, 52428, 157286, 52428, 0 } },
                { "evictionHard: {pid.available: 1k, imagefs.available: 0%}\nmergeDefaultEvictionSettings: true",
                  { 100 * MIB, 104857, 52428, 0, 52428, 1000 } },
                { "evictionHard: {memory.available: 1M, nodefs.available: 2Ki, nodefs.inodesFree: '3',"
                  " imagefs.available: 50%, imagefs.inodesFree: '5', pid.available: '6'}",
                  { 1000000, 2048, 3, CAPACITY / 2, 5, 6 } },
                { "evictionMinimumReclaim: {memory.available: 1Mi}",
                  { 100 * MIB, 104857, 52428, 157286, 52428, 0 } },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);

                for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                        expect_int(AT("%s: %s", c->settings, signal_names[signal]),
                                   thresholds_from_config(&config->eviction.signals[signal],
                                                          signal == SIGNAL_MEMORY ? GIB : CAPACITY)
                                           .hard,
                                   c->amounts[signal]);
        }
}

static void test_allocatable_memory_is_the_kubelets(void **state) {
        static const struct {
                const char *settings;
                int64_t bytes;
                const char *reported;
        } cases[] = {
                { "", GIB - 100 * MIB, "100Mi" },
                { "evictionHard: {nodefs.available: 5%}", GIB },
                { "evictionHard: {nodefs.available: 5%}\nmergeDefaultEvictionSettings: true",
                  GIB - 100 * MIB, "100Mi" },
                { "evictionHard: {memory.available: 0%}", GIB, "0%" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);
                _cleanup_json_ json_t *json = config_to_json(config);

                expect_int(c->settings,
                           node_allocatable(config, &(Machine){ .memory_bytes = GIB }).memory_bytes,
                           c->bytes);
                expect_text(c->settings,
                            json_get_string(json_object_get(json, "evictionHard"), "memory.available"),
                            c->reported);
        }
}

#define SOFT(amount, grace)                                                                                \
        "evictionSoft: {memory.available: " amount "}\nevictionSoftGracePeriod: {memory.available: " grace \
        "}\n"

static void test_soft_thresholds_and_minimum_reclaim(void **state) {
        static const struct {
                const char *settings;
                Thresholds levels;
        } cases[] = {
                { SOFT("300Mi", "1m30s"), { 100 * MIB, 300 * MIB, 0, 90 * SEC } },
                { SOFT("50%", "1s"), { 100 * MIB, 512 * MIB, 0, SEC } },
                { SOFT("300Mi", "0s"), { 300 * MIB } }, /* with no grace it is hard */
                { SOFT("50Mi", "0s"), { 100 * MIB } },
                { "evictionSoft: {memory.available: 0%}", { 100 * MIB } },
                { "evictionMinimumReclaim: {memory.available: 25%}", { 100 * MIB, 0, 256 * MIB } },
                { "evictionMinimumReclaim: {memory.available: 0Mi}", { 100 * MIB } },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(c->settings);
                Thresholds levels = thresholds_from_config(&config->eviction.signals[SIGNAL_MEMORY], GIB);

                expect_int(c->settings, levels.hard, c->levels.hard);
                expect_int(c->settings, levels.soft, c->levels.soft);
                expect_int(c->settings, levels.minimum_reclaim, c->levels.minimum_reclaim);
                expect_int(c->settings, levels.soft_grace, c->levels.soft_grace);
        }
}

static void test_squeeze_and_hooks(void **state) {
        static const struct {
                const char *settings;
                SqueezeMode squeeze;
                AttachPointSet hooks;
        } cases[] = {
                { "squeeze: evict", SQUEEZE_EVICT },
                { "squeeze: report", SQUEEZE_REPORT },
                { "squeeze: off", SQUEEZE_OFF },
                { "squeeze: 'off'", SQUEEZE_OFF },
                { "disabledHooks: []" },
                { "disabledHooks: [refault, kswapd, refault]",
                  .hooks = ATTACH_BIT(ATTACH_REFAULT) | ATTACH_BIT(ATTACH_KSWAPD) },
                { "disabledHooks: [charge, mlock, stall, limitReclaim, directReclaim, compaction, kswapd, pageOut,"
                  " refault, oomKill, cgroupRemoval]",
                  .hooks = ATTACH_BIT(ATTACH_COUNT) - 1 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config =
                        config_from_settings(AT("keelet: {%s}", c->settings));

                expect_int(c->settings, config->eviction.squeeze, c->squeeze);
                expect_int(c->settings, config->eviction.disabled_hooks, c->hooks);
        }
}

static void test_bad_input_says_where_and_what_to_write(void **state) {
        static const struct {
                const char *settings, *path, *fix;
                bool is_warning;
        } cases[] = {
                { "evictionHard: {memory.available: 1Gi, disk: 1Gi}", "evictionHard.disk",
                  "use memory.available, nodefs" },
                { "evictionSoft: {ephemeral-storage.limit: 1Gi}", "evictionSoft.ephemeral-storage.limit",
                  "is not a signal" },
                { "evictionSoftGracePeriod: {memory: 1s}", "evictionSoftGracePeriod.memory",
                  "is not a signal" },
                { "evictionHard: {memory.available: 100MB}", "evictionHard.memory.available",
                  "such as 100Mi" },
                { "evictionHard: {memory.available: '%'}", "evictionHard.memory.available", "such as 5%" },
                { "evictionHard: {memory.available: -5%}", "evictionHard.memory.available", "such as 5%" },
                { "evictionHard: {memory.available: 5%%}", "evictionHard.memory.available", "such as 5%" },
                { "evictionHard: {memory.available: ''}", "evictionHard.memory.available", "such as 5%" },
                { SOFT("'0'", "1s"), "evictionSoft.memory.available", "such as 100Mi" },
                { "evictionSoft: {pid.available: 5%}", "evictionSoft.pid.available",
                  "add pid.available to evictionSoftGracePeriod" },
                { "evictionSoftGracePeriod: {pid.available: soon}", "evictionSoftGracePeriod.pid.available",
                  "such as 1m30s" },
                { "evictionSoftGracePeriod: {pid.available: -1s}", "evictionSoftGracePeriod.pid.available",
                  "such as 1m30s" },
                { "evictionMinimumReclaim: {pid.available: '-1'}", "evictionMinimumReclaim.pid.available",
                  "such as 100Mi" },
                { "evictionMaxPodGracePeriod: 4294967296", "evictionMaxPodGracePeriod", "out of range" },
                { "evictionPressureTransitionPeriod: -1s", "evictionPressureTransitionPeriod",
                  "such as 30s" },
                { "imageMinimumGCAge: 2", "imageMinimumGCAge", "with its unit" },
                { "keelet: {evictionRanking: fair}", "keelet.evictionRanking", "use keelet or kubelet" },
                { "keelet: {squeeze: kill}", "keelet.squeeze", "use evict, report or off" },
                { "keelet: {squeeze: on}", "keelet.squeeze", "expected text" },
                { "keelet: {disabledHooks: [stall, oom]}", "keelet.disabledHooks[1]",
                  "oomKill or cgroupRemoval" },
                { "keelet: {disabledHooks: ['']}", "keelet.disabledHooks[0]", "remove it" },
                { "keelet: {disabledHooks: stall}", "keelet.disabledHooks", "expected a list" },
                { "evictionSoft: {containerfs.inodesFree: 5%}", "evictionSoft.containerfs.inodesFree",
                  "remove it", true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};

                config_free(config_decode_settings(c->settings, &problems));
                expect_problem(&problems, c->is_warning ? SEVERITY_WARNING : SEVERITY_ERROR, c->path, 3,
                               c->fix);
                expect_problem_count(&problems, 1);
        }
}

static void test_each_signal_has_the_kubelets_condition_and_resource(void **state) {
        static const struct {
                const char *name, *resource;
                Pressure pressure;
        } cases[] = {
                { "memory.available", "memory", PRESSURE_MEMORY },
                { "nodefs.available", "ephemeral-storage", PRESSURE_DISK },
                { "nodefs.inodesFree", "inodes", PRESSURE_DISK },
                { "imagefs.available", "ephemeral-storage", PRESSURE_DISK },
                { "imagefs.inodesFree", "inodes", PRESSURE_DISK },
                { "pid.available", "pids", PRESSURE_PIDS },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                expect_text(c->name, signal_resource(text_index(signal_names, c->name)), c->resource);
                expect_int(c->name, signal_pressure(text_index(signal_names, c->name)), c->pressure);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_defaults),
                cmocka_unit_test(test_plain_settings),
                cmocka_unit_test(test_hard_thresholds),
                cmocka_unit_test(test_allocatable_memory_is_the_kubelets),
                cmocka_unit_test(test_soft_thresholds_and_minimum_reclaim),
                cmocka_unit_test(test_squeeze_and_hooks),
                cmocka_unit_test(test_bad_input_says_where_and_what_to_write),
                cmocka_unit_test(test_each_signal_has_the_kubelets_condition_and_resource),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
