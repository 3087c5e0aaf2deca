/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

struct Work {
        WorkFunction function;
        WorkHandler handler;
        void *userdata;
        Work **handle;

        pthread_t thread;
        bool started;
        atomic_bool cancelled;
        int finished_fd;
        sd_event_source *finished_source;

        int result;
        Error error;
};

static _Thread_local const Work *current;

void work_cancel(Work *work) {
        work->cancelled = true;
}

bool work_is_cancelled(void) {
        return current && current->cancelled;
}

static void join(Work *work) {
        if (work->started)
                (void) pthread_join(work->thread, NULL);
        work->started = false;
}

Work *work_free(Work *work) {
        if (!work)
                return NULL;

        work_cancel(work);
        join(work);
        sd_event_source_disable_unref(work->finished_source);
        safe_close(work->finished_fd);
        free(work);
        return NULL;
}
DEFINE_CLEANUP(Work *, work_free)

static void *run(void *userdata) {
        Work *work = userdata;

        current = work;
        work->result = work->function(work->userdata, &work->error);
        (void) eventfd_write(work->finished_fd, 1);
        return NULL;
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
                .finished_fd = eventfd(0, EFD_CLOEXEC),
        };
        if (work->finished_fd < 0)
                return negative_errno();

        r = sd_event_add_io(event, &work->finished_source, work->finished_fd, EPOLLIN, on_finished, work);
        if (r < 0)
                return r;

        r = pthread_create(&work->thread, NULL, run, work);
        if (r != 0)
                return -r;

        work->started = true;
        *handle = TAKE_PTR(work);
        return 0;
}
