/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/hung-mount.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/work.h"

#define TIMEOUT_USEC (5 * USEC_PER_SEC)
#define CANCEL_POLL_USEC (100 * USEC_PER_MSEC)
#define LOOKUPS_MAX 256U

/* No system call on a path has a timeout, so each look-up has a thread that nobody joins. A path that hangs
 * costs one thread, however often it is checked. work_start_abandonable() cannot serve here: the callers
 * are helper threads, and only the main thread may start work and is given its result. */
typedef struct Lookup {
        LIST_ENTRY(Lookup) lookups;
        char path[];
} Lookup;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Lookup) unanswered;
static unsigned n_unanswered;

static void *look_up(void *userdata) {
        _cleanup_free_ Lookup *lookup = userdata;
        struct statx stx;

        (void) statx(AT_FDCWD, lookup->path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &stx);

        (void) pthread_mutex_lock(&mutex);
        LIST_REMOVE(lookup, lookups);
        n_unanswered--;
        (void) pthread_cond_broadcast(&answered);
        (void) pthread_mutex_unlock(&mutex);
        return NULL;
}

/* The caller of this function, and of the next two, holds the mutex. */
static bool is_unanswered(const char *path) {
        FOREACH_LIST(lookup, &unanswered, lookups)
                if (streq(lookup->path, path))
                        return true;
        return false;
}

static bool start_lookup(const char *path) {
        Lookup *lookup = n_unanswered < LOOKUPS_MAX ? malloc(sizeof(Lookup) + strlen(path) + 1) : NULL;
        pthread_t thread;

        if (!lookup)
                return false;
        memcpy(lookup->path, path, strlen(path) + 1);
        if (pthread_create(&thread, NULL, look_up, lookup) != 0) {
                free(lookup);
                return false;
        }
        (void) pthread_detach(thread);
        LIST_INSERT_HEAD(&unanswered, lookup, lookups);
        n_unanswered++;
        return true;
}

static bool wait_for_answer(const char *path) {
        usec_t deadline = clock_monotonic() + TIMEOUT_USEC;

        while (is_unanswered(path) && !work_is_cancelled() && clock_monotonic() < deadline) {
                usec_t until = clock_monotonic() + CANCEL_POLL_USEC;

                (void) pthread_cond_clockwait(
                        &answered, &mutex, CLOCK_MONOTONIC,
                        &(struct timespec){ until / USEC_PER_SEC, until % USEC_PER_SEC * 1000 });
        }
        return !is_unanswered(path);
}

int path_check_responsive(const char *path, Error *error) {
        int r = 0;

        (void) pthread_mutex_lock(&mutex);
        if (!is_unanswered(path) && !start_lookup(path))
                r = error_set(error, -EAGAIN, "cannot look at %s, for lack of a thread", path);
        else if (!wait_for_answer(path))
                r = error_set(error, -ETIMEDOUT,
                              "%s does not answer; repair or unmount the file system that it is on", path);
        (void) pthread_mutex_unlock(&mutex);
        return r;
}

int volume_check_responsive(const VolumeLocation *location, Error *error) {
        return path_check_responsive(location->path, error);
}
