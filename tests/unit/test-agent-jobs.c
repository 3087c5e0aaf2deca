/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs and CronJobs without a cluster. */
#include "base/file.h"
#include "fake-clock.h"
#include "workload-scene.h"

#define RUNS(code, seconds) "restartPolicy: Never, " APP(EXITS(code, seconds))

static int64_t n_pods(const char *prefix) {
        return (int64_t) json_array_size(get_pods(prefix));
}

static int64_t n_jobs(void) {
        return (int64_t) json_array_size(keep_json(standalone_list_objects(agent.standalone, KIND_JOB)));
}

static void run_until_second(int second) {
        run_for((double) ((60 + second - clock_realtime() / USEC_PER_SEC % 60) % 60));
}

static void test_finished_job_does_not_run_again(void) {
        const char *pod;

        start_agent("");
        apply_workload(KIND_JOB, "once", "", RUNS(0, 1));
        expect_object(KIND_JOB, "once", "status.conditions.Complete.status", "True");
        pod = pod_name_at("once", 0);
        expect_field(pod, "metadata.labels.job-name", "once");
        fake_calls_clear();

        reboot_node();
        start_agent_again();
        assert_int_equal(rename(MANIFESTS "/once.yaml", MANIFESTS "/other.yaml"), 0);
        run_for(60);
        expect_pod(pod, "Succeeded: app=Completed");

        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet/workloads"), 0);
        start_agent_again();
        run_for(60);
        expect_object(KIND_JOB, "once", "status.succeeded", "1");

        /* The runtime has lost all that it knew. */
        reboot_node();
        fake_sandbox(pod)->is_removed = fake_container(TEXT("%s/app", pod))->is_removed = true;
        start_agent_again();
        run_for(60);
        expect_calls("RunPodSandbox", "");
        expect_object(KIND_JOB, "once", "status.conditions.Complete.status", "True");
}

static void test_new_template_runs_the_job_again(void) {
        start_agent("");
        apply_workload(KIND_JOB, "once", "", RUNS(0, 1));
        apply_workload(KIND_JOB, "once", "backoffLimit: 2", RUNS(0, 1));
        expect_int("pods run", fake_call_count("RunPodSandbox"), 1);
        apply_workload(KIND_JOB, "once", "", RUNS(0, 2));
        run_for(5);
        expect_int("pods run", fake_call_count("RunPodSandbox"), 2);
        expect_int("pods", n_pods("once"), 1);
        expect_object(KIND_JOB, "once", "status.succeeded", "1");
}

static void test_failures_back_off_up_to_the_limit(void) {
        start_agent("");
        apply_workload(KIND_JOB, "bad", "backoffLimit: 2", RUNS(1, 0));
        run_for(5);
        restart_agent();
        run_for(600);
        expect_text("starts", fake_call_times("RunPodSandbox"), "0 10 30");
        expect_object(KIND_JOB, "bad", "status.conditions.Failed.reason", "BackoffLimitExceeded");
        expect_int("pods", n_pods("bad"), 3);
}

static void test_restarts_count_against_the_limit(void) {
        start_agent("");
        apply_workload(KIND_JOB, "bad", "backoffLimit: 2", "restartPolicy: OnFailure, " APP(EXITS(1, 1)));
        run_for(120);
        expect_object(KIND_JOB, "bad", "status.conditions.Failed.reason", "BackoffLimitExceeded");
        expect_int("runs", fake_call_count("StartContainer"), 3);
        expect_nothing_left();
}

static void test_job_that_a_power_cut_ended_is_tried_again(void) {
        start_agent("");
        apply_workload(KIND_JOB, "long", "", RUNS(0, 30));
        reboot_node();
        start_agent_again();
        run_for(60);
        expect_object(KIND_JOB, "long", "status.failed", "1");
        expect_object(KIND_JOB, "long", "status.succeeded", "1");
}

static void test_indexed_job_runs_each_index_once(void) {
        start_agent("");
        apply_workload(KIND_JOB, "part", "completions: 3, parallelism: 2, completionMode: Indexed",
                       RUNS(0, 10));
        expect_int("pods", n_pods("part"), 2);
        expect_text("index",
                    container_variable(TEXT("%s/app", pod_name_at("part-1-", 0)), "JOB_COMPLETION_INDEX"),
                    "1");
        container_exit(TEXT("%s/app", pod_name_at("part-0-", 0)), 1);
        run_for(60);
        expect_object(KIND_JOB, "part", "status.conditions.Complete.status", "True");
        expect_int("pods of index 0", n_pods("part-0-"), 2);
        expect_int("pods", n_pods("part"), 4);
}

static void test_deadline_suspension_and_time_to_live(void) {
        start_agent("");
        apply_workload(KIND_JOB, "slow", "activeDeadlineSeconds: 20, suspend: true", RUNS(0, 100));
        run_for(60);
        expect_int("pods", n_pods("slow"), 0);
        apply_workload(KIND_JOB, "slow", "activeDeadlineSeconds: 20", RUNS(0, 100));
        expect_int("pods", n_pods("slow"), 1);
        run_for(20);
        expect_object(KIND_JOB, "slow", "status.conditions.Failed.reason", "DeadlineExceeded");

        apply_workload(KIND_JOB, "brief", "ttlSecondsAfterFinished: 30", RUNS(0, 1));
        expect_int("pods", n_pods("brief"), 1);
        run_for(120);
        expect_nothing_left();
        expect_object(KIND_JOB, "brief", "status.succeeded", "1");
}

static void test_cron_job_runs_on_time_and_keeps_its_history(void) {
        start_agent("");
        run_until_second(30);
        apply_workload(KIND_CRON_JOB, "tick", "schedule: '* * * * *', successfulJobsHistoryLimit: 2",
                       RUNS(0, 1));
        expect_int("jobs", n_jobs(), 0);
        run_for(4 * 60);
        restart_agent();
        run_for(60);
        expect_text("starts", fake_call_times("RunPodSandbox"), "0 60 120 180 240");
        expect_int("jobs", n_jobs(), 2);
        expect_object(KIND_JOB, TEXT("tick-%jd", (intmax_t) (clock_realtime() / USEC_PER_MINUTE)),
                      "status.succeeded", "1");

        remove_file("tick");
        run_for(5);
        expect_int("jobs", n_jobs(), 0);
        expect_nothing_left();
}

static void expect_concurrency(const char *policy, unsigned n_started, int64_t n_left) {
        start_agent("");
        run_until_second(30);
        apply_workload(KIND_CRON_JOB, "tick", TEXT("schedule: '* * * * *', concurrencyPolicy: %s", policy),
                       RUNS(0, 1000));
        run_for(3 * 60);
        expect_int("pods run", fake_call_count("RunPodSandbox"), n_started);
        expect_int("pods", n_pods("tick"), n_left);
}

static void test_allow_runs_jobs_side_by_side(void) {
        expect_concurrency("Allow", 3, 3);
}

static void test_forbid_waits_for_the_job(void) {
        expect_concurrency("Forbid", 1, 1);
}

static void test_replace_ends_the_job(void) {
        expect_concurrency("Replace", 3, 1);
}

static void test_only_the_last_missed_run_is_made_up(void) {
        start_agent("");
        run_until_second(30);
        apply_workload(KIND_CRON_JOB, "late", "schedule: '* * * * *'", RUNS(0, 1));
        apply_workload(KIND_CRON_JOB, "strict", "schedule: '* * * * *', startingDeadlineSeconds: 15",
                       RUNS(0, 1));
        stop_agent();
        fake_clock_set(clock_monotonic() + 5000 * USEC_PER_MINUTE);
        start_agent_again();
        run_for(5);
        expect_int("late pods", n_pods("late"), 1);
        expect_int("strict pods", n_pods("strict"), 0);
        run_for(30);
        expect_int("strict pods", n_pods("strict"), 1);
}

static void test_pod_that_exits_with_0_on_sigterm_has_not_done_the_job(void) {
        start_agent("");
        apply_workload(KIND_JOB, "long", "", RUNS(0, 100));
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_DRAINED), 0);
        run_for(10);
        assert_int_equal(standalone_set_cordon(agent.standalone, CORDON_NONE), 0);
        run_for(10);
        expect_object(KIND_JOB, "long", "status.active", "1");
        expect_int("pods run", fake_call_count("RunPodSandbox"), 2);
}

static void test_finished_job_outlasts_a_failed_join(void) {
        start_agent("");
        apply_workload(KIND_JOB, "once", "", RUNS(0, 1));
        stop_agent();
        start_agent_in_cluster("");
        run_for(30);
        stop_agent();
        start_agent("");
        run_for(30);
        expect_int("pods run", fake_call_count("RunPodSandbox"), 1);
        expect_object(KIND_JOB, "once", "status.succeeded", "1");
}

static void test_job_waits_if_a_later_release_wrote_its_record(void) {
        _cleanup_(names_done) Names names = {};
        const char *path;

        start_agent("");
        apply_workload(KIND_JOB, "once", "ttlSecondsAfterFinished: 1", RUNS(0, 1));
        stop_agent();
        assert_int_equal(directory_list("/var/lib/keelet/workloads", &names), 0);
        path = TEXT("/var/lib/keelet/workloads/%s", names.items[0]);
        write_file(path, "{\"version\": 999}");
        start_agent_again();
        run_for(60);
        expect_int("pods run", fake_call_count("RunPodSandbox"), 1);
        expect_contains(node_problems(), "Job/once does not run");
        expect_file(path, "{\"version\": 999}");

        remove_file("once");
        run_for(5);
        apply_workload(KIND_JOB, "once", "", RUNS(0, 1));
        expect_int("pods run", fake_call_count("RunPodSandbox"), 2);
}

static void test_clock_that_was_years_ahead_stalls_nothing(void) {
        const usec_t years = 5000000 * USEC_PER_MINUTE;

        fake_clock_step_realtime(years);
        start_agent("");
        apply_workload(KIND_CRON_JOB, "tick", "schedule: '* * * * *'", RUNS(0, 1));
        run_for(60);
        apply_workload(KIND_JOB, "bad", "backoffLimit: 1", RUNS(1, 0));
        fake_clock_step_realtime(-years);
        run_for(130);
        expect_object(KIND_JOB, "bad", "status.failed", "2");
        assert_non_null(
                get_object(KIND_JOB, TEXT("tick-%jd", (intmax_t) (clock_realtime() / USEC_PER_MINUTE))));
}

static void test_deleting_a_stuck_job_lets_the_next_run(void) {
        const char *fields = "schedule: '* * * * *', concurrencyPolicy: Forbid";
        Metadata name = { .namespace = "default" };
        Error error;

        start_agent("");
        run_until_second(30);
        apply_workload(KIND_CRON_JOB, "tick", fields, RUNS(0, 1000));
        run_for(40);
        name.name = TEXT("tick-%jd", (intmax_t) (clock_realtime() / USEC_PER_MINUTE));
        assert_int_equal(standalone_delete_job(agent.standalone, &name, &error), 0);
        run_for(60);
        expect_int("pods run", fake_call_count("RunPodSandbox"), 2);
        expect_int("pods", n_pods("tick"), 1);

        apply_workload(KIND_JOB, "once", "", RUNS(0, 1));
        name.name = "once";
        assert_int_equal(standalone_delete_job(agent.standalone, &name, &error), -EOPNOTSUPP);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_finished_job_does_not_run_again),
                AGENT_TEST(test_new_template_runs_the_job_again),
                AGENT_TEST(test_failures_back_off_up_to_the_limit),
                AGENT_TEST(test_restarts_count_against_the_limit),
                AGENT_TEST(test_job_that_a_power_cut_ended_is_tried_again),
                AGENT_TEST(test_indexed_job_runs_each_index_once),
                AGENT_TEST(test_deadline_suspension_and_time_to_live),
                AGENT_TEST(test_cron_job_runs_on_time_and_keeps_its_history),
                AGENT_TEST(test_allow_runs_jobs_side_by_side),
                AGENT_TEST(test_forbid_waits_for_the_job),
                AGENT_TEST(test_replace_ends_the_job),
                AGENT_TEST(test_only_the_last_missed_run_is_made_up),
                AGENT_TEST(test_pod_that_exits_with_0_on_sigterm_has_not_done_the_job),
                AGENT_TEST(test_finished_job_outlasts_a_failed_join),
                AGENT_TEST(test_job_waits_if_a_later_release_wrote_its_record),
                AGENT_TEST(test_clock_that_was_years_ahead_stalls_nothing),
                AGENT_TEST(test_deleting_a_stuck_job_lets_the_next_run),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
