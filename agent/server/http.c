/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/http.h"

#include <microhttpd.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/text.h"
#include "base/timer.h"

#define CONNECTIONS_MAX 64U
#define IDLE_TIMEOUT_SECONDS 60U
#define STREAM_BLOCK_BYTES ((size_t) (16 * KIB))
#define STREAM_POLL_USEC (200 * USEC_PER_MSEC)

typedef struct Stream {
        HttpStream source;
        HttpServer *server;
        struct MHD_Connection *connection;
        LIST_ENTRY(Stream) suspended;
} Stream;

struct HttpServer {
        HttpHandler handler;
        void *userdata;

        struct MHD_Daemon *daemon;
        sd_event_source *io;
        Timer timeout, poll;
        LIST_HEAD(, Stream) suspended;
};

struct HttpRequest {
        HttpServer *server;
        struct MHD_Connection *connection;
};

static void run(void *userdata) {
        MHD_UNSIGNED_LONG_LONG milliseconds;
        HttpServer *server = userdata;

        (void) MHD_run(server->daemon);
        timer_set_after(&server->timeout, MHD_get_timeout(server->daemon, &milliseconds) == MHD_YES
                                                  ? (usec_t) milliseconds * USEC_PER_MSEC
                                                  : USEC_INFINITY);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        run(userdata);
        return 0;
}

static void resume_streams(HttpServer *server) {
        for (Stream *stream; (stream = LIST_FIRST(&server->suspended));) {
                LIST_REMOVE(stream, suspended);
                MHD_resume_connection(stream->connection);
        }
}

static void on_poll(void *userdata) {
        resume_streams(userdata);
        run(userdata);
}

static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **state) {
        HttpServer *server = userdata;

        return server->handler(&(HttpRequest){ server, connection }, method, path, server->userdata) < 0
                       ? MHD_NO
                       : MHD_YES;
}

const char *http_parameter(HttpRequest *request, const char *name) {
        return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool http_peer_is_root(HttpRequest *request) {
        const union MHD_ConnectionInfo *info =
                MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
        struct ucred peer;
        socklen_t size = sizeof(peer);

        return info && getsockopt(info->connect_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
               peer.uid == 0;
}

static int queue(HttpRequest *request, unsigned code, const char *content_type,
                 struct MHD_Response *response) {
        bool queued =
                MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type) == MHD_YES &&
                MHD_queue_response(request->connection, code, response) == MHD_YES;

        MHD_destroy_response(response);
        return queued ? 0 : -ENOMEM;
}

static int reply_json(HttpRequest *request, unsigned code, json_t *body) {
        _cleanup_free_ char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));
        struct MHD_Response *response =
                text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;

        json_decref(body);
        if (!response)
                return -ENOMEM;
        (void) TAKE_PTR(text);
        return queue(request, code, "application/json", response);
}

int http_reply_json(HttpRequest *request, json_t *body) {
        return body ? reply_json(request, MHD_HTTP_OK, body)
                    : http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
}

int http_reply_error(HttpRequest *request, unsigned code, const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);

        json_t *status = json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Status") },
                { "status", json_string("Failure") },
                { "code", json_integer(code) },
                { "message", json_text(message) },
        });
        return reply_json(request, code, status);
}

/* libmicrohttpd notices that only when it next writes, and a quiet stream may never give it cause to. */
static bool client_has_left(struct MHD_Connection *connection) {
        const union MHD_ConnectionInfo *info =
                MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
        char byte;

        return !info || recv(info->connect_fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

static ssize_t on_stream_read(void *userdata, uint64_t position, char *buffer, size_t size) {
        Stream *stream = userdata;
        HttpServer *server = stream->server;
        ssize_t n = stream->source.read(stream->source.userdata, buffer, size);

        if (n >= 0)
                return n > 0 ? n : MHD_CONTENT_READER_END_OF_STREAM;
        if (n != -EAGAIN || client_has_left(stream->connection))
                return MHD_CONTENT_READER_END_WITH_ERROR;

        MHD_suspend_connection(stream->connection);
        LIST_INSERT_HEAD(&server->suspended, stream, suspended);
        if (!timer_is_set(&server->poll))
                timer_set_after(&server->poll, STREAM_POLL_USEC);
        return 0;
}

static void on_stream_end(void *userdata) {
        Stream *stream = userdata;

        stream->source.release(stream->source.userdata);
        free(stream);
}

int http_reply_stream(HttpRequest *request, const HttpStream *source) {
        Stream *stream = malloc(sizeof(Stream));
        struct MHD_Response *response;

        if (!stream) {
                source->release(source->userdata);
                return -ENOMEM;
        }
        *stream =
                (Stream){ .source = *source, .server = request->server, .connection = request->connection };

        response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, on_stream_read,
                                                     stream, on_stream_end);
        if (!response) {
                on_stream_end(stream);
                return -ENOMEM;
        }
        return queue(request, MHD_HTTP_OK, "text/plain", response);
}

HttpServer *http_server_free(HttpServer *server) {
        if (!server)
                return NULL;

        sd_event_source_disable_unref(server->io);
        /* It refuses to stop while a connection is suspended. */
        resume_streams(server);
        if (server->daemon)
                MHD_stop_daemon(server->daemon);
        timer_done(&server->timeout);
        timer_done(&server->poll);
        free(server);
        return NULL;
}
DEFINE_CLEANUP(HttpServer *, http_server_free)

int http_server_new(sd_event *event, int listen_fd, HttpHandler handler, void *userdata, HttpServer **ret) {
        _cleanup_(http_server_freep) HttpServer *server = malloc(sizeof(HttpServer));
        _cleanup_close_ int fd = listen_fd;
        const union MHD_DaemonInfo *info;
        int r;

        if (!server)
                return -ENOMEM;
        *server = (HttpServer){ .handler = handler, .userdata = userdata };

        server->daemon =
                MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
                                 MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                                 MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
        if (!server->daemon)
                return negative_errno();
        (void) TAKE_FD(fd);

        info = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD);
        r = info ? sd_event_add_io(event, &server->io, info->epoll_fd, EPOLLIN, on_io, server) : -EOPNOTSUPP;
        if (r >= 0)
                r = timer_init(&server->timeout, event, run, server);
        if (r >= 0)
                r = timer_init(&server->poll, event, on_poll, server);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(server);
        return 0;
}
