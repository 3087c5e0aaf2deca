/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pure parts of agent/advice. Sizes are in mebibytes. */
#include "advice/cache.h"
#include "advice/containers.h"
#include "advice/leak.h"
#include "advice/workload.h"
#include "eviction/timeline.h"
#include "helpers.h"

#define SEC USEC_PER_SEC
#define HOUR (60 * USEC_PER_MINUTE)

static void test_requests_and_limits(void **state) {
        static const struct {
                const char *label;
                int64_t request, limit, needed, killed_at, held;
                bool keeps_cache;
                const char *advice;
        } cases[] = {
                { "no request", 0, 0, 200, .advice = "230 0" },
                { "too small", 50, 0, 200, .advice = "230 0" },
                { "too large", 2000, 4000, 200, .advice = "230 4000" },
                { "near enough", 250, 300, 200, .advice = "250 300" },
                { "too tight", 205, 300, 200, .advice = "230 300" },
                { "the limit is in the way", 50, 100, 200, .advice = "230 265" },
                { "Guaranteed stays so", 1000, 1000, 200, .advice = "230 230" },
                { "killed at its limit", 100, 100, 100, 100, .advice = "133 133" },
                { "tiny", 100, 100, 1, .advice = "16 16" },
                { "tiny, and already small", 8, 0, 1, .advice = "8 0" },
                { "idle cache cannot be told", 1000, 1000, 200, 0, 600, true, "690 690" },
                { "but it raises no request", 300, 0, 200, 0, 5000, true, "300 0" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const UsageHistory history = { c->request * MIB,
                                               c->limit * MIB,
                                               { .needed_bytes = c->needed * MIB,
                                                 .killed_at_bytes = c->killed_at * MIB,
                                                 .charged_bytes = c->held * MIB } };
                Advice advice = usage_advice(&history, &(AdviceRules){ 16 * MIB, c->keeps_cache });

                expect_text(
                        c->label,
                        AT("%i %i", (int) (advice.request_bytes / MIB), (int) (advice.limit_bytes / MIB)),
                        c->advice);
        }
}

static void add_hours(UsageHistory *history, int hours, int64_t usage) {
        while (hours-- > 0)
                usage_history_add(history, &(UsagePeriod){ HOUR, HOUR, usage * MIB, usage * MIB });
}

static void test_a_history_forgets_after_two_periods(void **state) {
        UsageHistory history = {};

        add_hours(&history, 1, 900);
        add_hours(&history, 7, 100);
        assert_int_equal(usage_history_total(&history).peak_bytes, 900 * MIB);
        assert_in_range(usage_history_total(&history).mean_bytes, 200 * MIB - 9, 200 * MIB + 9);

        add_hours(&history, 7 * 24, 100);
        assert_int_equal(usage_history_total(&history).peak_bytes, 900 * MIB);
        add_hours(&history, 24, 100);
        assert_int_equal(usage_history_total(&history).peak_bytes, 100 * MIB);
}

static void test_new_resources_clear_the_kills_and_keep_the_peak(void **state) {
        UsageHistory history = { 100, 100, { .peak_bytes = 100, .oom_kills = 2, .killed_at_bytes = 100 } };

        usage_history_set_resources(&history, 100, 100);
        assert_int_equal(usage_history_total(&history).oom_kills, 2);
        usage_history_set_resources(&history, 100, 200);
        assert_int_equal(
                usage_history_total(&history).oom_kills + usage_history_total(&history).killed_at_bytes, 0);
        assert_int_equal(usage_history_total(&history).peak_bytes, 100);
}

static void test_advice_holds_once_it_is_applied(void **state) {
        UsageHistory history = { 100 * MIB,
                                 100 * MIB,
                                 { .needed_bytes = 100 * MIB, .killed_at_bytes = 100 * MIB } };
        Advice advice = usage_advice(&history, &(AdviceRules){});

        usage_history_set_resources(&history, advice.request_bytes, advice.limit_bytes);
        assert_int_equal(usage_advice(&history, &(AdviceRules){}).limit_bytes, advice.limit_bytes);
}

static void test_nothing_is_lowered_while_the_usage_rises(void **state) {
        const UsageHistory history = {
                GIB, GIB, { .needed_bytes = 100 * MIB }, .leak_bytes_per_minute = MIB
        };

        assert_int_equal(usage_advice(&history, &(AdviceRules){}).limit_bytes, GIB);
}

static void test_needed_cache(void **state) {
        static const struct {
                const char *label;
                int64_t cache, active, mapped, refaulted, activated;
                double distinct_share;
                int64_t needed;
        } cases[] = {
                { "a file that was read once", 500, 0, 0, .needed = 0 },
                { "a file that is read again", 500, 300, 0, .needed = 300 },
                { "a mapped file", 500, 0, 400, .needed = 400 },
                { "one pass under a limit", 100, 0, 0, 3000, 0, 1, 0 },
                { "cycling through 300", 100, 0, 0, 1200, 0, 0.25, 309 },
                { "of which 80 stay in memory", 100, 80, 0, 880, 0, 0.25, 306 },
                { "of which 80 were made active meanwhile", 100, 80, 0, 1200, 80, 0.25, 309 },
                { "cycling through more than the machine has", 100, 0, 0, 40000, 0, 0.5, 0 },
                { "without the sensor", 100, 80, 0, 1200, 500, 0, 180 },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_int(c->label,
                           cache_needed_bytes(&(MemoryUse){ .cache_bytes = c->cache,
                                                            .active_cache_bytes = c->active,
                                                            .mapped_cache_bytes = c->mapped,
                                                            .refaulted_bytes = c->refaulted + 7,
                                                            .activated_bytes = c->activated },
                                              &(MemoryUse){ .refaulted_bytes = 7 }, c->distinct_share,
                                              16000),
                           c->needed);
}

static void test_a_peak_between_readings(void **state) {
        const ContainerReading before = { { .cache_bytes = 50 }, 100, 160 };

        assert_int_equal(peak_between(&before, &(ContainerReading){ { .cache_bytes = 50 }, 100, 160 }), 100);
        assert_int_equal(peak_between(&before, &(ContainerReading){ { .cache_bytes = 50 }, 100, 450 }), 400);
        assert_int_equal(peak_between(&before, &(ContainerReading){ { .cache_bytes = 350 }, 100, 450 }),
                         100);
        assert_int_equal(
                peak_between(&before,
                             &(ContainerReading){ { .cache_bytes = 50, .reclaimed_bytes = 300 }, 100, 450 }),
                100);
}

typedef struct Shape {
        const char *label;
        double per_minute;
        int64_t stops_after; /* minutes; 0 for never */
        int tooth, tooth_seconds;
        int64_t limit;
        int64_t warned_by; /* the minute; 0 for never */
} Shape;

static void test_leaks(void **state) {
        static const Shape shapes[] = {
                { "fast", 20, .limit = 1000, .warned_by = 3 },
                { "of hours", 2, .limit = 1000, .warned_by = 20 },
                { "of days", 0.3, .limit = 1000, .warned_by = 190 },
                { "under a garbage collector", 2, 0, 200, 70, 1000, 200 },
                { "flat", 0, .limit = 101 },
                { "a short warm-up", 100, 1, .limit = 300 },
                { "a garbage collector alone", 0, 0, 200, 70, 400 },
                { "years from its limit", 1, .limit = 1000000 },
        };

        FOREACH_ITEM(shape, CASES(shapes)) {
                LeakTrend trend = {};
                int second = 0;
                Leak leak = {};

                for (; second < 600 * 60; second += 10) {
                        double leaked = shape->per_minute *
                                        (double) (shape->stops_after ? MIN(second, shape->stops_after * 60)
                                                                     : second) /
                                        60;
                        int64_t usage =
                                (int64_t) ((100 + leaked +
                                            (shape->tooth ? shape->tooth * (second % shape->tooth_seconds) /
                                                                    (double) shape->tooth_seconds
                                                          : 0)) *
                                           MIB);

                        leak_trend_add(&trend, (second + 1) * SEC, usage);
                        if (leak_trend_find(&trend, shape->limit * MIB - usage, &leak))
                                break;
                }
                expect_int(shape->label, leak.rate > 0, shape->warned_by > 0);
                if (shape->warned_by == 0)
                        continue;
                expect_int(shape->label, second <= shape->warned_by * 60, true);
                assert_float_equal((leak.rate * 60 / MIB / shape->per_minute), 1, 0.05);
        }
}

static void test_a_slow_collector_is_no_leak_after_its_first_cycle(void **state) {
        LeakTrend trend = {};
        Leak leak;

        for (int second = 0; second < 6 * 3600; second += 10) {
                int64_t usage = 100 * MIB + second % 600 * MIB;

                leak_trend_add(&trend, (second + 1) * SEC, usage);
                assert_false(second > 600 && leak_trend_find(&trend, 800 * MIB - usage, &leak));
        }
}

static void test_timeline(void **state) {
        _cleanup_json_ json_t *points = NULL;
        Timeline timeline = {};

        timeline_set(&timeline, 100 * SEC, 5);
        timeline_set(&timeline, 101 * SEC, 7);
        timeline_set(&timeline, 131 * SEC, 20);
        expect_json("points", points = timeline_points(&timeline), "[5, 7, 7, 7, 20]");
        assert_int_equal(timeline_rise(&timeline), 15);

        timeline_set(&timeline, 100 * HOUR, 23);
        assert_int_equal(timeline.count, TIMELINE_POINTS);
        assert_int_equal(timeline_rise(&timeline), 3);
}

#define OWNER(kind, name) \
        "ownerReferences: [{kind: Other, name: x}, {controller: true, kind: " kind ", name: " name "}]"
#define CONTAINER_PATCH \
        "{'spec': {'containers': [{'name': 'a', 'resources': {'requests': {'memory': '1Gi'}}}]}}"
#define TEMPLATE_PATCH "{'spec': {'template': " CONTAINER_PATCH "}}"

static void test_workloads_and_their_patches(void **state) {
        static const struct {
                const char *metadata, *spec, *workload, *patch;
        } cases[] = {
                { "", "", "Pod p", CONTAINER_PATCH },
                { OWNER("ReplicaSet", "web-5d9") ", labels: {pod-template-hash: 5d9}", "", "Deployment web",
                  TEMPLATE_PATCH },
                { OWNER("ReplicaSet", "web-5d9"), "", "ReplicaSet web-5d9", TEMPLATE_PATCH },
                { OWNER("StatefulSet", "db"), "", "StatefulSet db", TEMPLATE_PATCH },
                { OWNER("Job", "backup-29979360"), "", "CronJob backup",
                  "{'spec': {'jobTemplate': " TEMPLATE_PATCH "}}" },
                { OWNER("Job", "migrate-2"), "", "Job migrate-2" },
                { OWNER("Cluster", "pg"), "", "Cluster pg" },
                { OWNER("DaemonSet", "'a; reboot'"), "", "Pod p", CONTAINER_PATCH },
                { "", POD_LEVEL(LIMITS("memory: 2Gi")), "Pod p" },
                { "", INIT_CONTAINERS(SIDECAR("s", "")), "Pod p",
                  "{'spec': {'initContainers': [{'name': 's', 'resources': {'requests': {'memory': '1Gi'}}}]}}" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text = text_printf(
                        "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: n1, uid: u1, %s}, spec: {%s" ONE_CONTAINER(
                                "") "}}",
                        c->metadata, c->spec);
                _cleanup_json_ json_t *object = json_from_text(text), *patch = NULL;
                _cleanup_(pod_spec_unrefp) PodSpec *pod = pod_spec_decode_assigned(object);
                _cleanup_(arena_done) Arena arena = {};
                const Target target = container_target(&arena, pod, pod->containers.items);

                expect_text(c->metadata, AT("%s %s", target.kind, target.name), c->workload);
                patch = target_patch(&target, &(Advice){ GIB });
                if (c->patch)
                        expect_json(c->metadata, patch, c->patch);
                else
                        assert_null(patch);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_requests_and_limits),
                cmocka_unit_test(test_a_history_forgets_after_two_periods),
                cmocka_unit_test(test_new_resources_clear_the_kills_and_keep_the_peak),
                cmocka_unit_test(test_advice_holds_once_it_is_applied),
                cmocka_unit_test(test_nothing_is_lowered_while_the_usage_rises),
                cmocka_unit_test(test_needed_cache),
                cmocka_unit_test(test_a_peak_between_readings),
                cmocka_unit_test(test_leaks),
                cmocka_unit_test(test_a_slow_collector_is_no_leak_after_its_first_cycle),
                cmocka_unit_test(test_timeline),
                cmocka_unit_test(test_workloads_and_their_patches),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
