/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The advisor on a fake node, with the fallback sensor. */
#include "advice/report.h"
#include "eviction/decision-advice.h"
#include "fake-node.h"

#define SMALL_TREE "systemReserved: {memory: 15384Mi}\n"
#define CHECKPOINT "/var/lib/keelet/usage.json"

/* NULL if there is no such history. */
static const json_t *advice_on(const char *name, const char *container) {
        advisor_refresh(agent.advisor);
        FOREACH_JSON(item, json_object_get(keep_json(advice_to_json(agent.advisor, ADVICE_MIN_WATCHED_USEC)),
                                           "items"))
                if (streq(json_get_string(item, "name"), name) &&
                    streq(json_get_string(item, "container"), container))
                        return item;
        return NULL;
}

static const json_t *findings(void) {
        return keep_json(store_findings(advisor_store(agent.advisor)));
}

#define expect_mebibytes(item, key, amount) \
        expect_int(key, (json_get_integer(item, key) + MIB / 2) / MIB, amount)

static void use(const char *container, int64_t mebibytes, double seconds) {
        container_usage(container)->anon_bytes = mebibytes * MIB;
        run_for(seconds);
}

static void test_each_container_gets_advice_once_it_was_watched_for_long_enough(void) {
        const json_t *app;

        start_agent("");
        apply_pod("web", "containers: [" NAMED("app", RESOURCES(REQUESTS("memory: 50Mi")))
                                 NAMED("app-log", "") "]");
        container_usage("web/app")->cache_bytes = 500 * MIB;
        container_usage("web/app")->active_bytes = 100 * MIB;
        use("web/app-log", 20, 0);
        use("web/app", 300, 60);
        use("web/app", 100, 400);
        assert_non_null(advice_on("web-node1", "app"));
        assert_null(json_at(advice_on("web-node1", "app"), "advice"));

        run_for(200);
        app = advice_on("web-node1", "app");
        expect_mebibytes(app, "peakBytes", 300);
        expect_mebibytes(app, "cacheBytes", 100);
        assert_in_range(json_get_integer(app, "steadyBytes") / MIB, 110, 125);
        assert_in_range(json_get_integer(app, "watchedUsec") / USEC_PER_SEC, 645, 665);
        expect_text("patch", json_at(app, "patch.spec.containers.app.resources.requests.memory"), "460Mi");
        expect_text("patch",
                    json_at(advice_on("web-node1", "app-log"),
                            "patch.spec.containers.app-log.resources.requests.memory"),
                    "23Mi");
}

static void test_history_outlasts_the_pod_and_the_agent(void) {
        start_agent("");
        apply_pod("web", APP());
        use("web/app", 300, 120);
        use("web/app", 100, 20);
        restart_agent();
        expect_mebibytes(advice_on("web-node1", "app"), "peakBytes", 300);

        apply_pod("web", APP(RESOURCES(REQUESTS("memory: 345Mi"))));
        run_for(5);
        use("web/app", 50, 600);
        expect_mebibytes(advice_on("web-node1", "app"), "peakBytes", 300);
        expect_text("advice", json_at(advice_on("web-node1", "app"), "advice.requestBytes"), "361758720");
        assert_null(json_at(advice_on("web-node1", "app"), "patch"));
}

static void test_history_is_saved_while_the_agent_runs(void) {
        start_agent("");
        apply_pod("web", APP());
        use("web/app", 300, 620);
        assert_false(file_exists(CHECKPOINT));
        use("web/app", 100, 20);
        expect_contains(read_file(CHECKPOINT), "\"peakBytes\":314572800");
}

static void test_a_damaged_checkpoint_costs_only_what_is_damaged(void) {
        write_file(
                CHECKPOINT,
                "{\"version\": 1, \"findings\": [7], \"usage\": [{\"name\": \"bad\", \"current\": {\"peakBytes\": -1}},"
                "{\"kind\": \"Pod\", \"name\": \"good\", \"container\": \"c\", \"current\": {\"peakBytes\": 1048576}, \"previous\": {}}]}");
        start_agent("");
        expect_contains(agent_log(), "usage.current.peakBytes");
        expect_mebibytes(advice_on("good", "c"), "peakBytes", 1);
        assert_int_equal(json_array_size(findings()), 0);

        stop_agent();
        write_file(CHECKPOINT, "{\"version\": 1, \"us");
        start_agent_again();
        expect_contains(agent_log(), "advice starts from nothing");
}

static void test_histories_are_bounded(void) {
        StoredUsage *held;
        Store store;

        store_init(&store, NULL, "/run/store");
        held = store_acquire(&store, &(Target){ "Job", "default", "first", "c" });
        for (unsigned i = 0; i < 2 * STORE_HISTORIES_MAX; i++)
                store_release(&store,
                              store_acquire(&store, &(Target){ "Job", "default", TEXT("job%u", i), "c" }));
        assert_int_equal(store.usages.count, STORE_HISTORIES_MAX);
        assert_ptr_equal(store_acquire(&store, &(Target){ "Job", "default", "first", "c" }), held);
        store_done(&store);
}

static void test_a_short_lived_pod_leaves_no_history(void) {
        start_agent("");
        apply_pod("once", APP());
        use("once/app", 30, 20);
        remove_file("once");
        run_for(5);
        assert_null(advice_on("once-node1", "app"));
}

static void test_the_reservation_and_the_overhead_get_advice(void) {
        start_agent("systemReserved: {memory: 1300Mi}");
        apply_file("class", RUNTIME_CLASS("boxed", "handler: runc, overhead: {podFixed: {memory: 120Mi}}"));
        apply_pod("web", "runtimeClassName: boxed, " APP());
        fake_cgroup("/system.slice")->anon_bytes = 200 * MIB;
        use("web/app", 500, 660);

        expect_mebibytes(json_object_get(advice_on(NULL, NULL), "advice"), "requestBytes", 230);
        expect_text("patch", json_at(advice_on("boxed", NULL), "patch.overhead.podFixed.memory"), "1Mi");
}

static void test_a_leak_is_announced_once_with_the_time_left(void) {
        start_agent("");
        apply_pod("web", APP(RESOURCES(LIMITS("memory: 700Mi"))));
        for (int second = 0; second < 200; second += 5)
                use("web/app", 100 + second, 5);

        expect_contains(event_message("web", "MemoryLeak"),
                        "Container app has grown steadily by 60Mi a minute");
        expect_contains(event_message("web", "MemoryLeak"), "it reaches its memory limit of 700Mi in 8m");
        assert_int_equal(json_array_size(findings()), 1);
        expect_mebibytes(advice_on("web-node1", "app"), "leakBytesPerMinute", 60);
        assert_in_range(json_get_integer(json_array_get(findings(), 0), "timeLeftUsec") / USEC_PER_SEC, 400,
                        420);
}

static void test_an_eviction_has_a_timeline_and_advice(void) {
        start_agent(SMALL_TREE);
        apply_pod("still", APP());
        apply_pod("web",
                  "containers: [" NAMED("app", "") NAMED("log", RESOURCES(REQUESTS("memory: 50Mi"))) "]");
        use("web/app", 200, 5);
        use("still/app", 400, 400);
        for (int used = 10; used <= 310; used += 10)
                use("web/log", used, 2);

        expect_running("still/app");
        expect_text("first line", json_at(get_decisions(), "0.timeline.pods.0.name"), "web-node1");
        expect_text("its start", json_at(get_decisions(), "0.timeline.pods.0.usage.0"), "209715200");
        expect_text("second line", json_at(get_decisions(), "0.timeline.pods.1.name"), NULL);
        expect_text("headroom", json_at(get_decisions(), "0.timeline.available.29"), "94371840");
        expect_contains(event_message("web", "EvictionAdvice"), "The growth was in its container log.");
        expect_contains(event_message("web", "EvictionAdvice"),
                        "raise its memory request from 50Mi to at least 676Mi");
        expect_contains(decision_advice(json_array_get(get_decisions(), 0)).text,
                        "15Gi is reserved for the system, whose services were using 0.");
        expect_text("evictions", json_at(advice_on("web-node1", "log"), "evictions"), "1");
        expect_text("evictions", json_at(advice_on("web-node1", "app"), "evictions"), "0");
}

static void test_a_stall_names_the_pod_that_took_the_memory(void) {
        start_agent(SMALL_TREE "keelet: {squeeze: report}");
        apply_pod("db", APP(RESOURCES(REQUESTS("memory: 500Mi"))));
        apply_pod("batch", APP());
        apply_pod("still", APP());
        use("still/app", 400, 400);
        use("batch/app", 300, 15);
        assert_int_equal(json_array_size(findings()), 0);

        container_usage("db/app")->refaulted_pages = 100 * MIB / getpagesize();
        container_usage("db/app")->stall_usec = 4 * USEC_PER_SEC;
        run_for(12);
        expect_contains(event_message("db", "MemoryStalled"),
                        "The memory went to default/batch-node1, which grew by 300Mi.");
        expect_text("taker", json_at(findings(), "0.takenBy.name"), "batch-node1");
}

static void test_an_oom_kill_is_explained_after_a_restart(void) {
        start_agent("");
        apply_pod("web", APP(RESOURCES(LIMITS("memory: 100Mi"))));
        use("web/app", 90, 20);
        container_usage("web/app")->oom_kills = 1;
        use("web/app", 0, 12);
        expect_text(
                "event", event_message("web", "OOMKilled"),
                "The kernel killed container app at its memory limit of 100Mi. Raise its memory limit to at least 133Mi, and its request to 133Mi.");

        restart_agent();
        run_for(20);
        assert_int_equal(json_array_size(findings()), 1);
        expect_text("kills", json_at(advice_on("web-node1", "app"), "oomKills"), "1");
}

static void test_a_run_between_two_samples_is_blamed_for_its_oom_kill(void) {
        start_agent("");
        apply_pod("web", "restartPolicy: Never, containers: [" NAMED("calm", "")
                                 NAMED("brief", EXITS(137, 2) RESOURCES(LIMITS("memory: 40Mi"))) "], ");
        container_usage("web/calm")->anon_bytes = 60 * MIB;
        container_usage("web/brief")->oom_kills = 1;
        run_for(20);
        expect_text("container", json_at(findings(), "0.container"), "brief");
}

static void test_a_container_that_ended_earlier_or_never_ran_is_not_blamed(void) {
        start_agent("");
        apply_pod("web",
                  "restartPolicy: Never, containers: [" NAMED("done", EXITS(0, 2)) NAMED("app", "") "], ");
        use("web/app", 60, 30);
        container_usage("web/app")->oom_kills = 1;
        use("web/app", 20, 20);
        expect_text("container", json_at(findings(), "0.container"), "app");

        apply_pod("job",
                  "restartPolicy: OnFailure, initContainers: [" NAMED("init", EXITS(137, 2)) "], " APP());
        container_usage("job/init")->oom_kills = 1;
        run_for(3);
        advisor_refresh(agent.advisor);
        expect_contains(event_message("job", "OOMKilled"), "container init ");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_each_container_gets_advice_once_it_was_watched_for_long_enough),
                AGENT_TEST(test_history_outlasts_the_pod_and_the_agent),
                AGENT_TEST(test_history_is_saved_while_the_agent_runs),
                AGENT_TEST(test_a_damaged_checkpoint_costs_only_what_is_damaged),
                AGENT_TEST(test_histories_are_bounded),
                AGENT_TEST(test_a_short_lived_pod_leaves_no_history),
                AGENT_TEST(test_the_reservation_and_the_overhead_get_advice),
                AGENT_TEST(test_a_leak_is_announced_once_with_the_time_left),
                AGENT_TEST(test_an_eviction_has_a_timeline_and_advice),
                AGENT_TEST(test_a_stall_names_the_pod_that_took_the_memory),
                AGENT_TEST(test_an_oom_kill_is_explained_after_a_restart),
                AGENT_TEST(test_a_run_between_two_samples_is_blamed_for_its_oom_kill),
                AGENT_TEST(test_a_container_that_ended_earlier_or_never_ran_is_not_blamed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
