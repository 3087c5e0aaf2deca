/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/hung-mount.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/work.h"

#define TIMEOUT_USEC (5 * USEC_PER_SEC)
#define CANCEL_POLL_USEC (100 * USEC_PER_MSEC)
#define LOOKUPS_MAX 256U

/* No system call on a path has a timeout, so each look-up has a thread that nobody joins. A path that hangs
 * costs one thread, however often it is checked. These threads are not from base/work.h, because the callers
 * are helper threads themselves and only the main thread may start work. */
typedef struct Lookup {
        LIST_ENTRY(Lookup) lookups;
        unsigned n_ref;
        bool is_answered;
        char path[];
} Lookup;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Lookup) unanswered;

static void lookup_unref(Lookup *lookup) {
        if (--lookup->n_ref == 0)
                free(lookup);
}

static void *look_up(void *userdata) {
        Lookup *lookup = userdata;
        struct statx stx;

        (void) statx(AT_FDCWD, lookup->path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &stx);

        (void) pthread_mutex_lock(&mutex);
        lookup->is_answered = true;
        LIST_REMOVE(lookup, lookups);
        lookup_unref(lookup);
        (void) pthread_cond_broadcast(&answered);
        (void) pthread_mutex_unlock(&mutex);
        return NULL;
}

/* Returns a reference, or NULL if no thread is available. The caller holds the mutex. */
static Lookup *find_or_start(const char *path) {
        unsigned count = 0;
        pthread_t thread;
        Lookup *lookup;

        LIST_FOREACH(lookup, &unanswered, lookups) {
                if (streq(lookup->path, path)) {
                        lookup->n_ref++;
                        return lookup;
                }
                count++;
        }

        lookup = count < LOOKUPS_MAX ? calloc(1, sizeof(Lookup) + strlen(path) + 1) : NULL;
        if (!lookup)
                return NULL;
        lookup->n_ref = 2;
        memcpy(lookup->path, path, strlen(path) + 1);
        if (pthread_create(&thread, NULL, look_up, lookup) != 0) {
                free(lookup);
                return NULL;
        }
        (void) pthread_detach(thread);
        LIST_INSERT_HEAD(&unanswered, lookup, lookups);
        return lookup;
}

static bool wait_for_answer(const Lookup *lookup) {
        usec_t deadline = clock_monotonic() + TIMEOUT_USEC;

        while (!lookup->is_answered && !work_is_cancelled() && clock_monotonic() < deadline) {
                usec_t until = clock_monotonic() + CANCEL_POLL_USEC;

                (void) pthread_cond_clockwait(
                        &answered, &mutex, CLOCK_MONOTONIC,
                        &(struct timespec){ until / USEC_PER_SEC, until % USEC_PER_SEC * 1000 });
        }
        return lookup->is_answered;
}

int path_check_responsive(const char *path, Error *error) {
        Lookup *lookup;
        int r = 0;

        (void) pthread_mutex_lock(&mutex);
        lookup = find_or_start(path);
        if (!lookup)
                r = error_set(error, -EAGAIN, "cannot look at %s, for lack of a thread", path);
        else {
                if (!wait_for_answer(lookup))
                        r = error_set(error, -ETIMEDOUT,
                                      "%s does not answer; repair or unmount the file system that it is on",
                                      path);
                lookup_unref(lookup);
        }
        (void) pthread_mutex_unlock(&mutex);
        return r;
}
