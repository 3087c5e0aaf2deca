/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The evictor's real thread, with the fallback sensor, reading the fake kernel's files. */
#include "fake-node.h"

/* The pod tree may have 1000Mi, and is short of memory above 900Mi. */
#define SMALL_TREE "systemReserved: {memory: 15384Mi}\nevictionPressureTransitionPeriod: 30s\n"
#define SOFT_THRESHOLD \
        "evictionSoft: {memory.available: 300Mi}\nevictionSoftGracePeriod: {memory.available: 20s}\n"
#define REQUESTS_MEMORY(amount) RESOURCES(REQUESTS("memory: " amount))

/* The sensor polls, and a reading that follows a sudden rise looks like a fast one. */
static void grow(int64_t *bytes, int64_t mebibytes) {
        while (*bytes < mebibytes * MIB) {
                *bytes = MIN(*bytes + 50 * MIB, mebibytes * MIB);
                run_for(1);
        }
}

static void use_memory(const char *container, int64_t mebibytes) {
        FakeUsage *usage = container_usage(container);

        for (int64_t used = usage->anon_bytes / MIB; used < mebibytes && usage->tasks > 0;) {
                used = MIN(used + 50, mebibytes);
                usage->anon_bytes = used * MIB;
                run_for(1);
        }
}

static void test_growing_pod_is_evicted_and_no_other(void) {
        start_agent(SMALL_TREE);
        apply_pod("still", APP());
        apply_pod("leaker", APP());
        use_memory("still/app", 600);
        run_for(60);
        use_memory("leaker/app", 290);
        expect_running("still/app leaker/app");

        use_memory("leaker/app", 305);
        expect_pod("leaker", "Failed/Evicted: app=Completed");
        expect_pod("still", "Running: app=Ready");
        expect_field("leaker", "status.conditions.DisruptionTarget.reason", "TerminationByKubelet");
        expect_contains(event_message("leaker", "Evicted"), "The node was low on resource: memory.");
        expect_text("kind", json_at(get_decisions(), "0.shortage.kind"), "exhaustion");
        expect_text("victim", json_at(get_decisions(), "0.pods.leaker-node1.victim"), "true");
        assert_non_null(json_at(get_decisions(), "0.reliefUsec"));
}

static void test_pod_within_its_request_outlasts_one_above(void) {
        start_agent(SMALL_TREE);
        apply_pod("above", APP());
        apply_pod("within", APP(REQUESTS_MEMORY("800Mi")));
        use_memory("above/app", 200);
        use_memory("within/app", 720);
        expect_running("within/app");
}

static void test_lower_priority_goes_first(void) {
        start_agent(SMALL_TREE);
        apply_file("class", PRIORITY_CLASS("high", "value: 1000"));
        apply_pod("low", APP());
        apply_pod("high", "priorityClassName: high, " APP());
        use_memory("low/app", 400);
        use_memory("high/app", 520);
        expect_running("high/app");
}

static void test_page_cache_counts_as_free(void) {
        start_agent(SMALL_TREE);
        apply_pod("web", APP());
        grow(&container_usage("web/app")->cache_bytes, 990);
        run_for(10);
        expect_running("web/app");
        assert_int_equal(json_array_size(get_decisions()), 0);
}

static void test_the_kernels_reserve_is_read_again(void) {
        int64_t pages = 300 * MIB / getpagesize();

        start_agent("");
        apply_pod("web", APP());
        use_memory("web/app", 200);
        grow(&fake_cgroup("/system.slice/db.service")->anon_bytes, FAKE_MEMORY_BYTES / MIB - 550);
        run_for(5);
        expect_running("web/app");

        write_file("/proc/zoneinfo",
                   TEXT(" min %jd\n managed %jd\n protection: (0)\n", (intmax_t) pages, (intmax_t) pages));
        run_for(3);
        expect_running("");
}

static void test_requests_are_protected_up_to_the_top_of_the_tree(void) {
        start_agent("");
        apply_pod("burstable", APP(REQUESTS_MEMORY("1Mi")));
        apply_pod("guaranteed", APP(RESOURCES(LIMITS("cpu: 1, memory: 4Mi"))));
        run_for(3);
        expect_text("the pod", pod_cgroup_value("burstable", "memory.low"), "1048576");
        expect_text("the pod's hard protection", pod_cgroup_value("burstable", "memory.min"), "0");
        expect_file("/sys/fs/cgroup/kubepods/burstable/memory.low", "1048576\n");
        expect_file("/sys/fs/cgroup/kubepods/memory.low", "5242880\n");

        remove_file("burstable");
        run_for(3);
        expect_file("/sys/fs/cgroup/kubepods/memory.low", "4194304\n");
        reload_agent("keelet: {protectRequests: false}");
        expect_text("the pod", pod_cgroup_value("guaranteed", "memory.low"), "0");
        expect_file("/sys/fs/cgroup/kubepods/memory.low", "0\n");
}

static int64_t tree_low_mib(void) {
        return strtoll(read_file("/sys/fs/cgroup/kubepods/memory.low"), NULL, 10) / MIB;
}

static void test_protection_leaves_page_cache_to_the_rest_of_the_machine(void) {
        int64_t machine = FAKE_MEMORY_BYTES / MIB;

        start_agent("");
        apply_pod("web", APP(REQUESTS_MEMORY("15000Mi")));
        run_for(3);
        assert_int_equal(tree_low_mib(), 15000);

        fake_cgroup("/system.slice")->anon_bytes = 2000 * MIB;
        run_for(70);
        assert_in_range(tree_low_mib(), machine - 2000 - 256 - 32, machine - 2000 - 256);
        expect_text("the pod", pod_cgroup_value("web", "memory.low"), TEXT("%" PRIi64, 15000 * MIB));

        fake_cgroup("/system.slice")->anon_bytes = 0;
        run_for(70);
        assert_int_equal(tree_low_mib(), 15000);
}

static void test_cache_below_memory_min_counts_as_used(void) {
        start_agent(SMALL_TREE "featureGates: {MemoryQoS: true}");
        apply_pod("db", APP(REQUESTS_MEMORY("600Mi")));
        apply_pod("batch", APP());
        grow(&container_usage("db/app")->cache_bytes, 700);
        use_memory("batch/app", 290);
        expect_running("db/app batch/app");
        use_memory("batch/app", 305);
        expect_running("db/app");
}

static void test_critical_pod_is_never_evicted(void) {
        start_agent(SMALL_TREE);
        apply_pod("dns", "priorityClassName: system-node-critical, " APP());
        use_memory("dns/app", 920);
        run_for(2);

        expect_running("dns/app");
        assert_int_equal(json_array_size(get_decisions()), 1);
        expect_text("insufficient", json_at(get_decisions(), "0.shortage.insufficient"), "true");
        expect_contains(json_at(keep_json(evictor_held_by(agent.evictor)), "text"), "dns-node1");
}

static void test_no_pod_is_evicted_for_a_service_that_fills_the_machine(void) {
        start_agent("");
        apply_pod("web", APP());
        container_usage("web/app")->anon_bytes = 2 * MIB;
        fake_cgroup("/system.slice/db.service")->anon_bytes = FAKE_MEMORY_BYTES - 70 * MIB;
        run_for(6);

        expect_running("web/app");
        expect_text("scope", json_at(get_decisions(), "0.shortage.scope"), "node");
        expect_text("holder", json_at(get_decisions(), "0.holders.0.name"), "db.service");
}

static void test_victim_is_killed_when_the_headroom_is_critical_even_without_a_runtime(void) {
        start_agent(SMALL_TREE);
        apply_pod("leaker", APP());
        fake_runtime_set_up(false);
        use_memory("leaker/app", 910);
        expect_running("leaker/app");
        expect_field("leaker", "status.reason", "Evicted");

        use_memory("leaker/app", 960);
        expect_running("");
}

static void test_soft_threshold_waits_for_its_grace_period(void) {
        start_agent(SMALL_TREE SOFT_THRESHOLD "evictionMaxPodGracePeriod: 7");
        apply_pod("web", APP(IGNORES_SIGTERM));
        use_memory("web/app", 750);
        run_for(15);
        expect_pod("web", "Running: app=Ready");

        run_for(6);
        expect_calls("StopContainer", "web/app:7");
        expect_text("kind", json_at(get_decisions(), "0.shortage.kind"), "soft");
        run_for(7);
        expect_pod("web", "Failed/Evicted: app=Error");
}

static void test_one_shortage_costs_one_pod_while_the_victim_stops(void) {
        start_agent(SMALL_TREE);
        apply_pod("other", APP());
        apply_pod("leaker", "terminationGracePeriodSeconds: 5, " APP(IGNORES_SIGTERM));
        use_memory("other/app", 300);
        run_for(60);
        use_memory("leaker/app", 610);
        expect_running("other/app leaker/app");

        run_for(6);
        expect_running("other/app");
        assert_int_equal(json_array_size(get_decisions()), 1);
}

static void test_evicted_static_pod_returns_with_its_data(void) {
        const char *file;

        start_agent(SMALL_TREE);
        apply_pod("web", APP_WITH_DATA);
        file = TEXT("%s/file", container_mount("web/app", "/data"));
        write_file(file, "data");
        use_memory("web/app", 920);
        run_for(20);
        expect_running("");

        run_for(15);
        expect_pod("web", "Running: app=Ready(1)");
        expect_file(file, "data");
}

static void test_eviction_and_its_decision_outlast_a_restart(void) {
        start_agent(SMALL_TREE);
        apply_pod("web", APP());
        use_memory("web/app", 920);
        restart_agent();
        expect_field("web", "status.reason", "Evicted");
        expect_running("");
        expect_text("victim", json_at(get_decisions(), "0.pods.web-node1.victim"), "true");

        run_for(45);
        expect_running("web/app");
}

static void test_higher_reservation_evicts_before_the_limit_is_lowered(void) {
        start_agent("");
        apply_pod("web", "terminationGracePeriodSeconds: 5, " APP(IGNORES_SIGTERM));
        container_usage("web/app")->anon_bytes = 2 * GIB;
        run_for(10);

        reload_agent(SMALL_TREE);
        expect_field("web", "status.reason", "Evicted");
        expect_running("web/app");
        expect_file("/sys/fs/cgroup/kubepods/memory.max", "17179869184\n");

        run_for(20);
        expect_running("");
        expect_contains(read_file("/sys/fs/cgroup/kubepods/memory.max"), "1048576000");
}

static void test_slab_that_reclaim_does_not_free_counts_as_used(void) {
        start_agent(SMALL_TREE);
        apply_pod("web", APP());
        container_usage("web/app")->slab_bytes = 930 * MIB;
        run_for(10);
        expect_field("web", "status.reason", "Evicted");
}

static void test_writeback_that_makes_no_progress_counts_as_used(void) {
        start_agent(SMALL_TREE);
        apply_pod("web", APP());
        use_memory("web/app", 700);
        container_usage("web/app")->cache_bytes = 290 * MIB;
        run_for(5);
        expect_running("web/app");

        container_usage("web/app")->writeback_bytes = 290 * MIB;
        run_for(5);
        expect_field("web", "status.reason", "Evicted");
}

static void test_stuck_writeback_does_not_delay_the_end_of_a_grace_period(void) {
        start_agent(SMALL_TREE);
        apply_pod("web", "terminationGracePeriodSeconds: 300, " APP(IGNORES_SIGTERM));
        use_memory("web/app", 650);
        container_usage("web/app")->cache_bytes = container_usage("web/app")->writeback_bytes = 290 * MIB;
        run_for(5);
        expect_field("web", "status.reason", "Evicted");
        expect_running("web/app");

        /* A quarter of the threshold is really left. */
        for (int mebibytes = 655; mebibytes <= 685; mebibytes += 5) {
                container_usage("web/app")->anon_bytes = mebibytes * MIB;
                run_for(1);
        }
        run_for(5);
        expect_running("");
}

/* The tree is full, and a pod within its request reads the same pages again and again. */
static void squeeze(const char *hog_spec, int64_t mebibytes_per_second) {
        FakeUsage *usage;

        apply_pod("hog", hog_spec);
        apply_pod("db", APP(REQUESTS_MEMORY("400Mi")));
        use_memory("hog/app", 800);
        usage = container_usage("db/app");
        usage->cache_bytes = 190 * MIB;

        for (int second = 0; second < 20 && json_array_size(get_decisions()) == 0; second++) {
                fake_cgroup("/kubepods")->limit_hits++;
                container_usage("hog/app")->anon_bytes += mebibytes_per_second * MIB;
                usage->refaulted_pages += 200 * MIB / sysconf(_SC_PAGESIZE);
                usage->stall_usec += USEC_PER_SEC / 2;
                run_for(1);
        }
        expect_text("kind", json_at(get_decisions(), "0.shortage.kind"), "squeeze");
        expect_text("sufferer", json_at(get_decisions(), "0.pods.db-node1.sufferer"), "true");
}

static void test_pod_that_makes_another_thrash_is_evicted(void) {
        start_agent(SMALL_TREE);
        squeeze(APP(), /* mebibytes_per_second= */ 0);
        expect_running("db/app");
}

static void test_victim_of_a_squeeze_loses_its_grace_period_by_growing(void) {
        start_agent(SMALL_TREE "evictionMaxPodGracePeriod: 30");
        squeeze(APP(IGNORES_SIGTERM), /* mebibytes_per_second= */ 0);
        run_for(1);
        use_memory("hog/app", 807);
        run_for(10);
        expect_running("hog/app db/app");

        use_memory("hog/app", 810);
        expect_running("db/app");
}

static void test_victim_that_grows_during_a_squeeze_is_killed_at_once(void) {
        start_agent(SMALL_TREE "evictionMaxPodGracePeriod: 30");
        squeeze(APP(IGNORES_SIGTERM), /* mebibytes_per_second= */ 6);
        expect_running("db/app");
}

static void test_squeeze_is_only_reported_if_the_configuration_says_so(void) {
        start_agent(SMALL_TREE "keelet: {squeeze: report}");
        squeeze(APP(), /* mebibytes_per_second= */ 0);
        expect_running("hog/app db/app");
        assert_non_null(event_message(NULL, "MemorySqueeze"));
}

static void test_inspection_reads_each_pod_afresh(void) {
        _cleanup_free_ MemoryStats *inspections = NULL;
        size_t count;

        start_agent(SMALL_TREE);
        apply_pod("web", APP());
        container_usage("web/app")->anon_bytes = 100 * MIB;
        fake_kernel_update();

        assert_int_equal(evictor_read_stats(agent.evictor, &inspections, &count), 0);
        assert_int_equal(count, 2);
        assert_string_equal(inspections[1].name.name, "web-node1");
        assert_int_equal(inspections[1].candidate.usage, 100 * MIB);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_growing_pod_is_evicted_and_no_other),
                AGENT_TEST(test_pod_within_its_request_outlasts_one_above),
                AGENT_TEST(test_lower_priority_goes_first),
                AGENT_TEST(test_page_cache_counts_as_free),
                AGENT_TEST(test_requests_are_protected_up_to_the_top_of_the_tree),
                AGENT_TEST(test_protection_leaves_page_cache_to_the_rest_of_the_machine),
                AGENT_TEST(test_cache_below_memory_min_counts_as_used),
                AGENT_TEST(test_the_kernels_reserve_is_read_again),
                AGENT_TEST(test_critical_pod_is_never_evicted),
                AGENT_TEST(test_no_pod_is_evicted_for_a_service_that_fills_the_machine),
                AGENT_TEST(test_victim_is_killed_when_the_headroom_is_critical_even_without_a_runtime),
                AGENT_TEST(test_soft_threshold_waits_for_its_grace_period),
                AGENT_TEST(test_one_shortage_costs_one_pod_while_the_victim_stops),
                AGENT_TEST(test_evicted_static_pod_returns_with_its_data),
                AGENT_TEST(test_eviction_and_its_decision_outlast_a_restart),
                AGENT_TEST(test_higher_reservation_evicts_before_the_limit_is_lowered),
                AGENT_TEST(test_slab_that_reclaim_does_not_free_counts_as_used),
                AGENT_TEST(test_writeback_that_makes_no_progress_counts_as_used),
                AGENT_TEST(test_stuck_writeback_does_not_delay_the_end_of_a_grace_period),
                AGENT_TEST(test_pod_that_makes_another_thrash_is_evicted),
                AGENT_TEST(test_victim_of_a_squeeze_loses_its_grace_period_by_growing),
                AGENT_TEST(test_victim_that_grows_during_a_squeeze_is_killed_at_once),
                AGENT_TEST(test_squeeze_is_only_reported_if_the_configuration_says_so),
                AGENT_TEST(test_inspection_reads_each_pod_afresh),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
