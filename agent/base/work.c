/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/timer.h"

#define QUEUE_PATIENCE_USEC USEC_PER_SEC

struct Work {
        TAILQ_ENTRY(Work) all;
        WorkFunction function;
        WorkHandler handler;
        void *userdata;
        Work **handle;

        usec_t created;
        Timer turn; /* set while it waits for a thread */
        bool is_waiting;

        pthread_t thread;
        bool has_thread; /* that has not been joined */
        atomic_bool cancelled;
        int finished_fd;
        sd_event_source *finished_source;

        int result;
        Error error;
};

/* The bound is the process's. Oldest first. */
static TAILQ_HEAD(, Work) all_work = TAILQ_HEAD_INITIALIZER(all_work);
static unsigned n_threads;

static _Thread_local const Work *current;

void work_cancel(Work *work) {
        work->cancelled = true;
}

bool work_is_cancelled(void) {
        return current && current->cancelled;
}

usec_t work_age(const Work *work) {
        return work ? clock_monotonic() - work->created : 0;
}

static void *run(void *userdata) {
        Work *work = userdata;

        current = work;
        work->result = work->function(work->userdata, &work->error);
        (void) eventfd_write(work->finished_fd, 1);
        return NULL;
}

/* Work for which the system has no thread goes on waiting. */
static void start_waiting_work(void *userdata) {
        Work *work;

        TAILQ_FOREACH(work, &all_work, all) {
                if (!work->is_waiting)
                        continue;
                if (n_threads >= (work_age(work) < QUEUE_PATIENCE_USEC ? WORK_THREADS : WORK_THREADS_MAX))
                        return;
                if (pthread_create(&work->thread, NULL, run, work) != 0) {
                        timer_set_after(&work->turn, QUEUE_PATIENCE_USEC);
                        return;
                }

                n_threads++;
                work->has_thread = true;
                work->is_waiting = false;
                timer_set(&work->turn, USEC_INFINITY);
        }
}

static void note_joined(Work *work) {
        work->has_thread = false;
        n_threads--;
}

static void join(Work *work) {
        if (work->has_thread) {
                (void) pthread_join(work->thread, NULL);
                note_joined(work);
        }
}

Work *work_free(Work *work) {
        if (!work)
                return NULL;

        work_cancel(work);
        join(work);
        TAILQ_REMOVE(&all_work, work, all);
        timer_done(&work->turn);
        sd_event_source_disable_unref(work->finished_source);
        safe_close(work->finished_fd);
        free(work);
        start_waiting_work(NULL);
        return NULL;
}
DEFINE_CLEANUP(Work *, work_free)

bool work_stop_all(usec_t timeout) {
        usec_t deadline = clock_realtime() + timeout;
        const struct timespec until = { deadline / USEC_PER_SEC, deadline % USEC_PER_SEC * 1000 };
        Work *work;

        TAILQ_FOREACH(work, &all_work, all) {
                work_cancel(work);
                work->is_waiting = false;
        }
        TAILQ_FOREACH(work, &all_work, all)
                if (work->has_thread && pthread_timedjoin_np(work->thread, NULL, &until) == 0)
                        note_joined(work);
        return n_threads == 0;
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        _cleanup_(work_freep) Work *work = userdata;

        join(work);
        *work->handle = NULL;
        work->handler(work->userdata, work->result, &work->error);
        return 0;
}

int work_start(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata, Work **handle) {
        _cleanup_(work_freep) Work *work = malloc(sizeof(Work));
        int r;

        if (!work)
                return -ENOMEM;
        *work = (Work){
                .function = function,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .created = clock_monotonic(),
                .finished_fd = eventfd(0, EFD_CLOEXEC),
        };
        TAILQ_INSERT_TAIL(&all_work, work, all);
        if (work->finished_fd < 0)
                return negative_errno();

        r = sd_event_add_io(event, &work->finished_source, work->finished_fd, EPOLLIN, on_finished, work)
                    ?: timer_init(&work->turn, event, start_waiting_work, NULL);
        if (r < 0)
                return r;

        work->is_waiting = true;
        timer_set(&work->turn, work->created + QUEUE_PATIENCE_USEC);
        *handle = TAKE_PTR(work);
        start_waiting_work(NULL);
        return 0;
}
