/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-clock.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/syscall.h>

DECLARE_FAKE(arc4random_uniform);
DECLARE_FAKE(clock_gettime);
DECLARE_FAKE(ppoll);
DECLARE_FAKE(pthread_clockjoin_np);
DECLARE_FAKE(pthread_create);
DECLARE_FAKE(pthread_join);
DECLARE_FAKE(sd_event_add_time);
DECLARE_FAKE(sd_event_source_get_time);
DECLARE_FAKE(sd_event_source_set_time);
DECLARE_FAKE(usleep);

#define START_USEC (1000 * USEC_PER_SEC)
#define REALTIME_OFFSET_USEC (INT64_C(1767225600) * USEC_PER_SEC) /* 2026-01-01 */

/* The threads take turns here. If ThreadSanitizer saw that, it would take all their accesses for ordered,
 * and find no race in the agent. So these functions are not instrumented, and make raw system calls. */
#define HIDDEN_FROM_TSAN __attribute__((no_sanitize("thread"), noinline))

static _Atomic usec_t monotonic = START_USEC;
static usec_t realtime_step;

HIDDEN_FROM_TSAN static usec_t get_monotonic(void) {
        return monotonic;
}

HIDDEN_FROM_TSAN static void set_monotonic(usec_t now) {
        monotonic = now;
}

int FAKE(clock_gettime)(clockid_t clock, struct timespec *ret) {
        usec_t now = get_monotonic() + (clock == CLOCK_REALTIME ? REALTIME_OFFSET_USEC + realtime_step : 0);

        *ret = (struct timespec){ now / USEC_PER_SEC, now % USEC_PER_SEC * 1000 };
        return 0;
}

void fake_clock_step_realtime(usec_t step) {
        realtime_step += step;
}

int FAKE(usleep)(useconds_t duration) {
        return 0;
}

/* The agent uses it for the jitter of its delays. */
uint32_t FAKE(arc4random_uniform)(uint32_t bound) {
        return bound / 2;
}

/* Timers. Each is a real source of sd-event, which is set to the past once it is due, and otherwise to
 * never. */

typedef struct FakeTimer {
        TAILQ_ENTRY(FakeTimer) timers;
        sd_event_source *source;
        uint64_t when;
        bool is_due;
        sd_event_time_handler_t handler;
        void *userdata;
} FakeTimer;

static TAILQ_HEAD(, FakeTimer) timers = TAILQ_HEAD_INITIALIZER(timers);

static int on_time(sd_event_source *source, uint64_t usec, void *userdata) {
        const FakeTimer *timer = userdata;

        return timer->handler(source, timer->when, timer->userdata);
}

static void timer_free(void *userdata) {
        TAILQ_REMOVE(&timers, (FakeTimer *) userdata, timers);
        free(userdata);
}

int FAKE(sd_event_source_set_time)(sd_event_source *source, uint64_t when) {
        FakeTimer *timer = sd_event_source_get_userdata(source);

        timer->when = when;
        timer->is_due = when <= (uint64_t) get_monotonic();
        return REAL(sd_event_source_set_time)(source, timer->is_due ? 0 : UINT64_MAX);
}

int FAKE(sd_event_source_get_time)(sd_event_source *source, uint64_t *ret) {
        *ret = ((const FakeTimer *) sd_event_source_get_userdata(source))->when;
        return 0;
}

int FAKE(sd_event_add_time)(sd_event *event, sd_event_source **ret, clockid_t clock, uint64_t when,
                            uint64_t accuracy, sd_event_time_handler_t handler, void *userdata) {
        FakeTimer *timer = malloc(sizeof(FakeTimer));

        if (!timer || REAL(sd_event_add_time)(event, ret, clock, UINT64_MAX, 1, on_time, timer) < 0)
                abort();
        *timer = (FakeTimer){ .source = *ret, .handler = handler, .userdata = userdata };
        TAILQ_INSERT_TAIL(&timers, timer, timers);
        (void) sd_event_source_set_destroy_callback(*ret, timer_free);
        return sd_event_source_set_time(*ret, when);
}

/* Threads. Helper threads run freely, and are counted. The evictor's thread, which is the only caller of
 * ppoll(), stays in that call until the main thread resumes it. */

static atomic_int n_running;
static int stopped_fd = -EBADF, resume_fd = -EBADF;

static struct {
        atomic_bool is_asleep;
        pthread_t thread;
        struct pollfd *fds;
        nfds_t n_fds;
        usec_t deadline;
} evictor;

HIDDEN_FROM_TSAN static void count_running(int change) {
        n_running += change;
        if (change < 0)
                (void) syscall(SYS_write, stopped_fd, &(eventfd_t){ 1 }, sizeof(eventfd_t));
}

HIDDEN_FROM_TSAN void fake_threads_wait(void) {
        while (n_running > 0)
                (void) syscall(SYS_read, stopped_fd, &(eventfd_t){ 0 }, sizeof(eventfd_t));
}

typedef struct ThreadStart {
        void *(*function)(void *);
        void *userdata;
} ThreadStart;

static void *run_thread(void *userdata) {
        ThreadStart start = *(ThreadStart *) userdata;
        void *result;

        free(userdata);
        result = start.function(start.userdata);
        count_running(-1);
        return result;
}

int FAKE(pthread_create)(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                         void *userdata) {
        ThreadStart *start = malloc(sizeof(ThreadStart));

        if (!start)
                abort();
        *start = (ThreadStart){ function, userdata };
        count_running(1);
        if (REAL(pthread_create)(thread, attributes, run_thread, start) != 0)
                abort();
        return 0;
}

HIDDEN_FROM_TSAN static int poll_evictor_fds(void) {
        return (int) syscall(SYS_ppoll, evictor.fds, evictor.n_fds, &(struct timespec){}, NULL, 0);
}

HIDDEN_FROM_TSAN int FAKE(ppoll)(struct pollfd *fds, nfds_t n_fds, const struct timespec *timeout,
                                 const sigset_t *mask) {
        evictor.thread = pthread_self();
        evictor.fds = fds;
        evictor.n_fds = n_fds;
        evictor.deadline = get_monotonic() + timeout->tv_sec * USEC_PER_SEC + timeout->tv_nsec / 1000;
        evictor.is_asleep = true;
        count_running(-1);

        (void) syscall(SYS_read, resume_fd, &(eventfd_t){ 0 }, sizeof(eventfd_t));
        return poll_evictor_fds();
}

HIDDEN_FROM_TSAN static void resume_evictor(void) {
        evictor.is_asleep = false;
        count_running(1);
        (void) syscall(SYS_write, resume_fd, &(eventfd_t){ 1 }, sizeof(eventfd_t));
        fake_threads_wait();
}

HIDDEN_FROM_TSAN bool fake_threads_run_evictor(void) {
        fake_threads_wait();
        if (!evictor.is_asleep || (evictor.deadline > get_monotonic() && poll_evictor_fds() == 0))
                return false;
        resume_evictor();
        return true;
}

HIDDEN_FROM_TSAN static usec_t evictor_deadline(void) {
        return evictor.is_asleep ? evictor.deadline : USEC_INFINITY;
}

HIDDEN_FROM_TSAN int FAKE(pthread_join)(pthread_t thread, void **ret) {
        if (gettid() == getpid()) {
                fake_threads_wait();
                if (evictor.is_asleep && pthread_equal(thread, evictor.thread))
                        resume_evictor();
        }
        return REAL(pthread_join)(thread, ret);
}

/* The deadline is in fake time. ThreadSanitizer also does not know that the original joins a thread. */
int FAKE(pthread_clockjoin_np)(pthread_t thread, void **ret, clockid_t clock,
                               const struct timespec *deadline) {
        return REAL(pthread_join)(thread, ret);
}

void fake_clock_reset(void) {
        realtime_step = 0;
        if (stopped_fd < 0) {
                stopped_fd = eventfd(0, EFD_CLOEXEC);
                resume_fd = eventfd(0, EFD_CLOEXEC);
        }
        set_monotonic(START_USEC);
}

void fake_clock_set(usec_t now) {
        FakeTimer *timer;

        set_monotonic(now);
        TAILQ_FOREACH(timer, &timers, timers)
                if (!timer->is_due && timer->when <= (uint64_t) now)
                        (void) sd_event_source_set_time(timer->source, timer->when);
}

usec_t fake_clock_next_deadline(void) {
        uint64_t next = (uint64_t) evictor_deadline();
        const FakeTimer *timer;

        TAILQ_FOREACH(timer, &timers, timers)
                if (timer->when < next && sd_event_source_get_enabled(timer->source, NULL) > 0)
                        next = timer->when;
        return (usec_t) next;
}
