/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/timer.h"

#define QUEUE_DELAY_USEC USEC_PER_SEC

typedef enum WorkState {
        WORK_IDLE, /* has no thread, and wants none */
        WORK_QUEUED,
        WORK_RUNNING, /* has a thread that has not been joined */
} WorkState;

struct Work {
        TAILQ_ENTRY(Work) all;
        atomic_uint n_ref; /* one for the owner, and one for the thread */
        WorkFunction function;
        WorkHandler handler;
        void *userdata;
        Work **handle;
        bool is_abandonable;
        usec_t created;

        WorkState state;
        Timer queue_timer;
        pthread_t thread;
        atomic_bool cancelled;
        int finished_fd;
        sd_event_source *finished_source;
        int result;
        Error error;
};

/* These are global because the bounds hold for the whole process. The oldest work comes first. */
static TAILQ_HEAD(, Work) all_work = TAILQ_HEAD_INITIALIZER(all_work);
static unsigned n_threads; /* without those of abandonable work */
static atomic_uint n_abandonable;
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

static void work_unref(Work *work) {
        if (--work->n_ref > 0)
                return;
        if (work->is_abandonable) {
                free(work->userdata);
                n_abandonable--;
        }
        safe_close(work->finished_fd);
        free(work);
}

static void *run(void *userdata) {
        Work *work = userdata;

        current = work;
        work->result = work->function(work->userdata, &work->error);
        (void) eventfd_write(work->finished_fd, 1);
        work_unref(work);
        return NULL;
}

static bool start_thread(Work *work) {
        work->n_ref++;
        if (pthread_create(&work->thread, NULL, run, work) != 0) {
                work->n_ref--;
                return false;
        }
        work->state = WORK_RUNNING;
        n_threads += !work->is_abandonable;
        return true;
}

static void start_queued_work(void *userdata) {
        FOREACH_TAILQ(work, &all_work, all) {
                if (work->state != WORK_QUEUED)
                        continue;
                if (n_threads >= (work_age(work) < QUEUE_DELAY_USEC ? WORK_THREADS : WORK_THREADS_MAX))
                        return;
                if (!start_thread(work)) {
                        timer_set_after(&work->queue_timer, QUEUE_DELAY_USEC);
                        return;
                }
                timer_set(&work->queue_timer, USEC_INFINITY);
        }
}

/* The deadline is in real time, or NULL for none. */
static void join(Work *work, const struct timespec *deadline) {
        if (work->state == WORK_RUNNING && (deadline ? pthread_timedjoin_np(work->thread, NULL, deadline)
                                                     : pthread_join(work->thread, NULL)) == 0) {
                work->state = WORK_IDLE;
                n_threads -= !work->is_abandonable;
        }
}

Work *work_free(Work *work) {
        if (!work)
                return NULL;
        work_cancel(work);
        if (!work->is_abandonable)
                join(work, NULL);
        else if (work->state == WORK_RUNNING)
                (void) pthread_detach(work->thread);
        TAILQ_REMOVE(&all_work, work, all);
        timer_done(&work->queue_timer);
        sd_event_source_disable_unref(work->finished_source);
        work_unref(work);
        start_queued_work(NULL);
        return NULL;
}
DEFINE_CLEANUP(Work *, work_free)

bool work_stop_all(usec_t timeout) {
        usec_t deadline = clock_realtime() + timeout;
        const struct timespec until = { deadline / USEC_PER_SEC, deadline % USEC_PER_SEC * 1000 };

        FOREACH_TAILQ(work, &all_work, all) {
                work_cancel(work);
                if (work->state == WORK_QUEUED)
                        work->state = WORK_IDLE;
        }
        FOREACH_TAILQ(work, &all_work, all)
                if (!work->is_abandonable)
                        join(work, &until);
        return n_threads == 0;
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        _cleanup_(work_freep) Work *work = userdata;

        join(work, NULL);
        *work->handle = NULL;
        work->handler(work->userdata, work->result, &work->error);
        return 0;
}

static int start(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata,
                 bool is_abandonable, Work **handle) {
        _cleanup_(work_freep) Work *work = malloc(sizeof(Work));
        int r;

        if (!work) {
                free(is_abandonable ? userdata : NULL);
                return -ENOMEM;
        }
        *work = (Work){
                .n_ref = 1,
                .function = function,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .is_abandonable = is_abandonable,
                .created = clock_monotonic(),
                .finished_fd = eventfd(0, EFD_CLOEXEC),
        };
        TAILQ_INSERT_TAIL(&all_work, work, all);
        n_abandonable += is_abandonable;
        if (work->finished_fd < 0)
                return negative_errno();

        r = sd_event_add_io(event, &work->finished_source, work->finished_fd, EPOLLIN, on_finished, work)
                    ?: timer_init(&work->queue_timer, event, start_queued_work, NULL);
        if (r < 0)
                return r;

        if (!is_abandonable) {
                work->state = WORK_QUEUED;
                timer_set(&work->queue_timer, work->created + QUEUE_DELAY_USEC);
        } else if (n_abandonable > WORK_ABANDONABLE_MAX || !start_thread(work))
                return -EAGAIN;
        *handle = TAKE_PTR(work);
        start_queued_work(NULL);
        return 0;
}

int work_start(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata, Work **handle) {
        return start(event, function, handler, userdata, /* is_abandonable= */ false, handle);
}

int work_start_abandonable(sd_event *event, WorkFunction function, WorkHandler handler, void *userdata,
                           Work **handle) {
        return start(event, function, handler, userdata, /* is_abandonable= */ true, handle);
}
