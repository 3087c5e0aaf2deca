/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bound on helper threads. */
#include <stdatomic.h>

#include "base/file.h"
#include "base/work.h"
#include "helpers.h"

#define N_JOBS (WORK_THREADS_MAX + 20)

typedef struct Jobs {
        Work *handles[N_JOBS];
        atomic_uint n_started;
        atomic_bool may_end;
        unsigned n_done;
} Jobs;

static int hang(void *userdata, Error *error) {
        Jobs *jobs = userdata;

        jobs->n_started++;
        while (!jobs->may_end)
                (void) usleep(USEC_PER_MSEC);
        return 0;
}

static void on_done(void *userdata, int result, const Error *error) {
        ((Jobs *) userdata)->n_done++;
}

static size_t count_helper_threads(void) {
        _cleanup_(names_done) Names tasks = {};

        assert_int_equal(directory_list("/proc/self/task", &tasks), 0);
        return tasks.count - 1;
}

static void test_hung_work_takes_no_more_than_the_bound(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        Jobs jobs = {};

        assert_int_equal(sd_event_new(&event), 0);
        for (size_t i = 0; i < N_JOBS; i++)
                assert_int_equal(work_start(event, hang, on_done, &jobs, &jobs.handles[i]), 0);

        /* Work that has waited gets a thread, whatever the first ones are waiting for. */
        while (jobs.n_started < WORK_THREADS_MAX || work_age(jobs.handles[N_JOBS - 1]) < 2 * USEC_PER_SEC)
                assert_true(sd_event_run(event, 10 * USEC_PER_MSEC) >= 0);
        assert_int_equal(count_helper_threads(), WORK_THREADS_MAX);
        jobs.handles[N_JOBS - 1] = work_free(jobs.handles[N_JOBS - 1]);

        jobs.may_end = true;
        while (jobs.n_done < N_JOBS - 1)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        assert_int_equal(jobs.n_started, N_JOBS - 1);
}

static void test_an_exit_does_not_wait_for_hung_work(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        Jobs jobs = {};

        assert_int_equal(sd_event_new(&event), 0);
        assert_int_equal(work_start(event, hang, on_done, &jobs, jobs.handles), 0);
        assert_false(work_stop_all(USEC_PER_MSEC));
        jobs.may_end = true;
        assert_true(work_stop_all(USEC_PER_MINUTE));
        work_free(jobs.handles[0]);
}

/* The userdata is a heap block that points to the Jobs. */
static int hang_abandonable(void *userdata, Error *error) {
        return hang(*(Jobs **) userdata, error);
}

static void on_abandonable_done(void *userdata, int result, const Error *error) {
        on_done(*(Jobs **) userdata, result, error);
}

static int start_abandonable(sd_event *event, Jobs *jobs, Work **handle) {
        Jobs **block = malloc(sizeof(Jobs *));

        assert_non_null(block);
        *block = jobs;
        return work_start_abandonable(event, hang_abandonable, on_abandonable_done, block, handle);
}

static void test_abandoned_work_blocks_nobody(void **state) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        static Jobs hung, quick = { .may_end = true };
        size_t n_threads_before = count_helper_threads();
        Work *work = NULL;

        assert_int_equal(sd_event_new(&event), 0);
        for (size_t i = 0; i < WORK_ABANDONABLE_MAX; i++) {
                work = work_free(work);
                assert_int_equal(start_abandonable(event, &hung, &work), 0);
        }
        /* Abandoned threads count until they end. */
        assert_int_equal(start_abandonable(event, &quick, quick.handles), -EAGAIN);

        assert_int_equal(work_start(event, hang, on_done, &quick, quick.handles), 0);
        while (quick.n_done < 1)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        assert_true(work_stop_all(USEC_PER_MINUTE));
        work_free(work);

        hung.may_end = true;
        while (count_helper_threads() > n_threads_before)
                (void) usleep(USEC_PER_MSEC);
        assert_int_equal(start_abandonable(event, &quick, quick.handles), 0);
        while (quick.n_done < 2)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        assert_int_equal(hung.n_done, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_hung_work_takes_no_more_than_the_bound),
                cmocka_unit_test(test_an_exit_does_not_wait_for_hung_work),
                cmocka_unit_test(test_abandoned_work_blocks_nobody),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
