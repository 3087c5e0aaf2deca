/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/log-route.h"

#include <sys/uio.h>

#include "base/work.h"
#include "logs/directory.h"
#include "logs/format.h"
#include "logs/rotated-files.h"
#include "pod/describe.h"
#include "server/lookup.h"

/* When it rotates a log, the runtime creates the new file before it has finished writing the old one. */
#define ROTATION_DELAY_USEC USEC_PER_SEC

#define READ_AHEAD_BYTES ((size_t) (256 * KIB))

typedef struct LogWindow {
        int64_t tail_lines, bytes_left; /* INT64_MAX for all */
        usec_t since;                   /* 0 for all */
} LogWindow;

typedef struct LogStream {
        HttpRequest *request;
        LogWindow window;
        int fd;
        LogDecoder decoder;

        /* A read that would block on the disk runs on a helper thread, into "ahead". */
        Work *work;
        char *ahead;
        size_t ahead_start, ahead_end;
        int ahead_result; /* 0 at the end of the file, a negative errno, or else 1 */

        /* For follow=true. The container is known only by its id, since its pod may be freed meanwhile. */
        const NodeView *view;
        char *followed_id, *path;
        usec_t replaced_at; /* since when the file has been rotated and silent; else 0 */
} LogStream;

static bool is_still_running(const LogStream *stream) {
        FOREACH_POD_VIEW(pod, stream->view->pods)
                FOREACH_ITEM(container, pod->state->containers)
                        if (streq(container->current.id, stream->followed_id))
                                return container->current.state != RUN_EXITED;
        return false;
}

/* Called at the end of a file. Returns 1 after switching to the next file, and otherwise the result for
 * HttpStream.read. */
static int follow(LogStream *stream) {
        usec_t now = clock_monotonic();
        int fd;

        if (!stream->followed_id)
                return 0;
        if (!log_file_is_replaced(stream->path, stream->fd))
                return is_still_running(stream) ? -EAGAIN : 0;

        stream->replaced_at = stream->replaced_at ?: now;
        if (now < stream->replaced_at + ROTATION_DELAY_USEC)
                return -EAGAIN;

        fd = log_file_open(stream->path);
        if (fd < 0)
                return fd == -ENOENT ? 0 : fd;
        safe_close(stream->fd);
        stream->fd = fd;
        return 1;
}

static int read_ahead(void *userdata, Error *error) {
        LogStream *stream = userdata;
        ssize_t n = read(stream->fd, stream->ahead, READ_AHEAD_BYTES);

        return n < 0 ? negative_errno() : (int) n;
}

static void on_read_ahead(void *userdata, int result, const Error *error) {
        LogStream *stream = userdata;

        stream->ahead_start = 0;
        stream->ahead_end = (size_t) MAX(result, 0);
        stream->ahead_result = MIN(result, 1);
        http_resume_stream(stream->request);
}

/* As read(), but with a negative errno, and -EAGAIN where that would block. */
static ssize_t read_records(LogStream *stream, char *buffer, size_t size) {
        ssize_t n = (ssize_t) MIN(size, stream->ahead_end - stream->ahead_start);

        if (stream->work)
                return -EAGAIN;
        if (n > 0) {
                memcpy(buffer, stream->ahead + stream->ahead_start, (size_t) n);
                stream->ahead_start += (size_t) n;
                return n;
        }
        if (stream->ahead_result <= 0) {
                n = stream->ahead_result;
                stream->ahead_result = 1;
                return n;
        }

        n = preadv2(stream->fd, &(struct iovec){ buffer, size }, 1, -1, RWF_NOWAIT);
        if (n >= 0)
                return n;
        stream->ahead = stream->ahead ?: malloc(READ_AHEAD_BYTES);
        if (!stream->ahead)
                return -ENOMEM;
        return work_start(stream->view->node->event, read_ahead, on_read_ahead, stream, &stream->work)
                       ?: -EAGAIN;
}

static ssize_t read_log(void *userdata, char *buffer, size_t size) {
        LogStream *stream = userdata;
        size_t decoded = 0, growth = log_decode_growth(&stream->decoder, size);

        if (growth >= size)
                return -ENOBUFS;

        while (decoded == 0 && stream->window.bytes_left > 0) {
                ssize_t n = read_records(stream, buffer + growth, size - growth);

                if (n < 0)
                        return n;
                if (n == 0) {
                        int r = follow(stream);

                        if (r <= 0)
                                return r;
                }
                stream->replaced_at = 0;
                decoded = log_decode(&stream->decoder, buffer + growth, (size_t) n, buffer);
        }
        decoded = MIN(decoded, (size_t) stream->window.bytes_left);
        stream->window.bytes_left -= (int64_t) decoded;
        return (ssize_t) decoded;
}

static void release_log(void *userdata) {
        LogStream *stream = userdata;

        work_free(stream->work);
        free(stream->ahead);
        safe_close(stream->fd);
        free(stream->followed_id);
        free(stream->path);
        free(stream);
}
DEFINE_CLEANUP(LogStream *, release_log)

static bool parse_number(HttpRequest *request, const char *name, int64_t min, int64_t *value) {
        const char *text = http_parameter(request, name);

        return !text || (text_to_int64(text, value) >= 0 && *value >= min);
}

/* Returns what is wrong with the parameters, or NULL. */
static const char *parse_window(HttpRequest *request, LogWindow *ret) {
        const char *time = http_parameter(request, "sinceTime");
        int64_t seconds = 0;

        *ret = (LogWindow){ INT64_MAX, INT64_MAX };
        if (!parse_number(request, "tailLines", 0, &ret->tail_lines))
                return "tailLines must be a whole number, 0 or more";
        if (!parse_number(request, "limitBytes", 1, &ret->bytes_left))
                return "limitBytes must be a whole number, 1 or more";
        if (!parse_number(request, "sinceSeconds", 1, &seconds))
                return "sinceSeconds must be a whole number, 1 or more";
        if (time && (seconds > 0 || timestamp_parse(time, &ret->since) < 0))
                return "sinceTime must be a time as in RFC 3339, and excludes sinceSeconds";

        if (seconds > 0 && seconds < clock_realtime() / USEC_PER_SEC)
                ret->since = clock_realtime() - seconds * USEC_PER_SEC;
        return NULL;
}

static int open_log(void *userdata, Error *error) {
        LogStream *stream = userdata;
        off_t by_count = 0, by_time = 0;
        int r;

        stream->fd = log_file_open(stream->path);
        r = MIN(stream->fd, 0);
        if (r >= 0 && stream->window.tail_lines < INT64_MAX)
                r = log_find_tail(stream->fd, stream->window.tail_lines, &by_count);
        if (r >= 0 && stream->window.since > 0)
                r = log_find_since(stream->fd, stream->window.since, &by_time);
        return r >= 0 && lseek(stream->fd, MAX(by_count, by_time), SEEK_SET) < 0 ? negative_errno() : r;
}

static int reply_opened(HttpRequest *request, const char *method, const char *path, void *userdata) {
        _cleanup_(release_logp) LogStream *stream = userdata;
        int r = stream->ahead_result;

        if (r < 0)
                return http_reply_error(request,
                                        r == -ENOENT ? MHD_HTTP_NOT_FOUND : MHD_HTTP_INTERNAL_SERVER_ERROR,
                                        "cannot read %s: %s", stream->path, strerror(-r));
        return http_reply_stream(request, &(HttpStream){ read_log, release_log, TAKE_PTR(stream) });
}

static void on_opened(void *userdata, int result, const Error *error) {
        LogStream *stream = userdata;

        stream->ahead_result = result < 0 ? result : 1;
        http_continue(stream->request, reply_opened, stream);
}

static int stream_run(HttpRequest *request, const NodeView *view, const char *path, const Run *run) {
        _cleanup_(release_logp) LogStream *stream = NULL;
        LogWindow window;
        const char *message = parse_window(request, &window);
        int r;

        if (message)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", message);

        stream = malloc(sizeof(LogStream));
        if (!stream)
                return -ENOMEM;
        *stream = (LogStream){
                .request = request,
                .window = window,
                .decoder.timestamps = http_flag(request, "timestamps"),
                .view = view,
                .fd = -EBADF,
        };

        r = text_replace(&stream->followed_id, http_flag(request, "follow") ? run->id : NULL) ?: text_replace(&stream->path, path)
                ?: work_start(view->node->event, open_log, on_opened, stream, &stream->work);
        if (r < 0)
                return http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot read %s: %s", path,
                                        strerror(-r));

        http_defer(request, release_log, TAKE_PTR(stream));
        return 0;
}

int reply_log(HttpRequest *request, const NodeView *view, const PodView *pod, const char *name) {
        const char *pod_name = pod->record->spec->metadata.name;
        const ContainerState *container = pod_find_container(pod, name);
        bool previous = http_flag(request, "previous");
        _cleanup_free_ char *path = NULL;
        const Run *run;

        if (!container)
                return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                        "container \"%s\" not found in pod \"%s\"", strempty(name),
                                        pod_name);
        name = container->spec->name;

        /* While a container waits to restart, its last run is both the latest and the previous one. */
        bool is_waiting = container->current.state == RUN_EXITED && !pod_is_terminal(pod->state) &&
                          container_wants_start(pod->state, container);
        run = (previous && !is_waiting) || container->current.state <= RUN_CREATED ? &container->previous
                                                                                   : &container->current;

        /* After a pod's restart the runtime no longer has its old containers, but their logs remain. */
        const Run earlier = { .state = RUN_EXITED, .attempt = container->current.attempt - 1 };
        if (run->state == RUN_NONE && previous && container->current.attempt > 0)
                run = &earlier;

        if (run->state == RUN_NONE && previous)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                                        "previous terminated container \"%s\" in pod \"%s\" not found", name,
                                        pod_name);
        if (run->state == RUN_NONE)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "container \"%s\" in pod \"%s\" is waiting to start: %s", name, pod_name,
                                        container->waiting_reason ?: pod_wait_reason(pod) ?: pod->record->spec->refusal ?: "ContainerCreating");

        path = logs_path(pod->record, name, run->attempt);
        return path ? stream_run(request, view, path, run) : -ENOMEM;
}
