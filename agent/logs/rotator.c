/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "logs/rotator.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/text-map.h"
#include "base/work.h"
#include "logs/directory.h"
#include "logs/rotated-files.h"

/* log_rotator_check() is called more often while a disk is short of space. This is below its
 * usual period. */
#define PAUSE_USEC (5 * USEC_PER_SEC)

/* The log of one run. */
typedef struct Log {
        LogRotator *rotator;
        char *run_id, *path;
        bool is_running, wants_compression;
        unsigned failures; /* in a row */

        GrpcCall *call;
        Work *work;

        /* While in_scan is set, the fields after it belong to the scanning thread. */
        bool in_scan;
        bool wants_reopening;
        char *rotated; /* the log's new path; NULL if the log was missing */
        int result;
} Log;

struct LogRotator {
        const NodeView *view;
        usec_t due;

        /* These stay as they are during a scan. */
        ARRAY(Log *) logs;
        int64_t max_bytes, max_files;
        Work *scan;

        bool is_compressing; /* one log at a time, so that it takes one processor at most */
        atomic_bool cancelled;
};

static Log *log_free(Log *log) {
        if (!log)
                return NULL;

        work_free(log->work);
        grpc_call_cancel(log->call);
        free(log->run_id);
        free(log->path);
        free(log->rotated);
        return mfree(log);
}
DEFINE_CLEANUP(Log *, log_free)

static bool is_busy(const Log *log) {
        return log->in_scan || log->call || log->work;
}

/* Only the second failure in a row is a warning, since a container that has just exited fails once. */
static void record_failure(Log *log, const char *why) {
        log_full(++log->failures == 2 ? LOG_WARNING : LOG_DEBUG, 0, NULL, "Cannot rotate %s: %s", log->path,
                 why);
}

static void compress_next(LogRotator *rotator);

static int compress_older(void *userdata, Error *error) {
        const Log *log = userdata;

        return log_file_compress(log->path, &log->rotator->cancelled);
}

static void on_compressed(void *userdata, int result, const Error *error) {
        Log *log = userdata;

        if (result < 0 && result != -ENOENT)
                log_warning_errno(result,
                                  "Cannot compress the rotated files of %s, so they stay as they are: %m",
                                  log->path);
        log->rotator->is_compressing = false;
        compress_next(log->rotator);
}

static void compress_next(LogRotator *rotator) {
        FOREACH_ITEM(entry, rotator->logs) {
                Log *log = *entry;

                if (rotator->is_compressing || !log->wants_compression || is_busy(log))
                        continue;
                log->wants_compression = false;
                rotator->is_compressing = work_start(rotator->view->node->event, compress_older,
                                                     on_compressed, log, &log->work) >= 0;
        }
}

static int restore(void *userdata, Error *error) {
        const Log *log = userdata;

        return log_file_restore(log->path, log->rotated);
}

/* Whatever the result, no line is lost: either ReopenContainerLog took effect after all, or the log is
 * missing and is reopened at the next check. */
static void on_restored(void *userdata, int result, const Error *error) {
        compress_next(((const Log *) userdata)->rotator);
}

static void on_reopened(void *userdata, const GrpcReply *reply) {
        Log *log = userdata;

        if (reply->response) {
                log->failures = 0;
                log->wants_compression = true;
        } else {
                record_failure(log, reply->message);
                if (log->rotated)
                        (void) work_start(log->rotator->view->node->event, restore, on_restored, log,
                                          &log->work);
        }
        compress_next(log->rotator);
}

static void reopen(Log *log) {
        const NodeView *view = log->rotator->view;
        Cri__ContainerId request = CRI__CONTAINER_ID__INIT;

        request.container_id = log->run_id;
        (void) grpc_call(view->runtime->channel, &cri_reopen_log, &request,
                         view->node->config->runtime_request_timeout, on_reopened, log, &log->call);
}

/* The runtime writes on to a renamed log until it is told to reopen it. */
static void inspect(Log *log) {
        const LogRotator *rotator = log->rotator;
        struct stat st;

        log->result = lstat(log->path, &st) < 0 ? negative_errno() : 0;
        log->wants_reopening = log->result == -ENOENT;
        if (log->result >= 0 && st.st_size >= rotator->max_bytes) {
                log->result =
                        log_file_rotate(log->path, rotator->max_files, clock_realtime(), &log->rotated);
                log->wants_reopening = log->result >= 0;
        }
}

static int scan(void *userdata, Error *error) {
        const LogRotator *rotator = userdata;

        FOREACH_ITEM(log, rotator->logs)
                if ((*log)->in_scan && !rotator->cancelled)
                        inspect(*log);
        return 0;
}

static void on_scanned(void *userdata, int result, const Error *error) {
        LogRotator *rotator = userdata;

        FOREACH_ITEM(entry, rotator->logs) {
                Log *log = *entry;

                if (!log->in_scan)
                        continue;
                log->in_scan = false;
                if (log->wants_reopening)
                        reopen(log);
                else if (log->result < 0)
                        record_failure(log, strerror(-log->result));
        }
        compress_next(rotator);
}

/* A log that is left out for lack of memory is added at the next check. */
static void mark_running(LogRotator *rotator, const TextMap *logs_by_run, const PodView *pod,
                         const ContainerState *container) {
        Log *known = text_map_get(logs_by_run, container->current.id);
        _cleanup_(log_freep) Log *log = NULL;

        if (known) {
                known->is_running = true;
                return;
        }

        log = malloc(sizeof(Log));
        if (!log)
                return;
        *log = (Log){
                .rotator = rotator,
                .run_id = strdup(container->current.id),
                .path = logs_path(pod->record, container->spec->name, container->current.attempt),
                .is_running = true,
        };
        if (log->run_id && log->path)
                (void) ARRAY_PUSH(rotator->logs, TAKE_PTR(log));
}

static void update_logs(LogRotator *rotator) {
        _cleanup_(text_map_done) TextMap logs_by_run = {};
        size_t kept = 0;

        FOREACH_ITEM(log, rotator->logs)
                if (text_map_add(&logs_by_run, (*log)->run_id, *log) < 0)
                        return;
        FOREACH_ITEM(log, rotator->logs)
                (*log)->is_running = false;
        FOREACH_POD_VIEW(pod, rotator->view->pods)
                FOREACH_ITEM(container, pod->state->containers)
                        if (container->current.state == RUN_RUNNING && container->current.id)
                                mark_running(rotator, &logs_by_run, pod, container);

        FOREACH_ITEM(log, rotator->logs)
                if ((*log)->is_running || is_busy(*log))
                        rotator->logs.items[kept++] = *log;
                else
                        log_free(*log);
        rotator->logs.count = kept;
}

void log_rotator_check(LogRotator *rotator, usec_t now) {
        const NodeView *view = rotator->view;
        bool any = false;

        if (rotator->scan || now < rotator->due || !view->runtime->ready)
                return;
        rotator->due = now + PAUSE_USEC;
        rotator->max_bytes = view->node->config->log_max_bytes;
        rotator->max_files = view->node->config->log_max_files;

        update_logs(rotator);
        FOREACH_ITEM(entry, rotator->logs) {
                Log *log = *entry;

                if (is_busy(log))
                        continue;
                free(TAKE_PTR(log->rotated));
                log->wants_reopening = false;
                log->result = 0;
                log->in_scan = any = true;
        }
        if (any && work_start(view->node->event, scan, on_scanned, rotator, &rotator->scan) < 0)
                on_scanned(rotator, 0, NULL);
}

LogRotator *log_rotator_new(const NodeView *view) {
        LogRotator *rotator = malloc(sizeof(LogRotator));

        if (rotator)
                *rotator = (LogRotator){ .view = view };
        return rotator;
}

LogRotator *log_rotator_free(LogRotator *rotator) {
        if (!rotator)
                return NULL;

        rotator->cancelled = true;
        work_free(rotator->scan);
        FOREACH_ITEM(log, rotator->logs)
                log_free(*log);
        free(rotator->logs.items);
        return mfree(rotator);
}
