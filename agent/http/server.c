/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "http/server.h"

#include <gnutls/abstract.h>
#include <poll.h>

#include "http/gzip.h"

#define IDLE_SECONDS 90U
#define CONNECTIONS_MAX 512U
#define STALLED_USEC (100 * USEC_PER_MSEC)

#define STREAM_BLOCK_BYTES ((size_t) (16 * KIB))
#define STREAM_PAUSE_SECONDS (4U * 3600U) /* the reader may be a pager */
#define STREAM_POLL_USEC (200 * USEC_PER_MSEC)

struct HttpServer {
        HttpSettings settings;
        sd_event *event;

        struct MHD_Daemon *daemon;
        sd_event_source *io;
        Timer timeout, poll;
        size_t eager_turns; /* how many more MHD_run() calls may follow without a delay */

        HttpPeers peers;
        LIST_HEAD(, HttpRequest) suspended;
};

struct HttpRequest {
        HttpServer *server;
        struct MHD_Connection *connection;
        const char *method, *path; /* NULL until the handler is called */

        LIST_ENTRY(HttpRequest) suspended;
        Callback cancel; /* set while the request is deferred; not for a waiting stream */
        void *cancel_userdata;

        HttpStream stream;
};

static void expect_work(HttpServer *server, size_t bytes) {
        server->eager_turns = MAX(server->eager_turns, 4 + bytes / (8 * KIB));
}

/* libmicrohttpd must run after anything was done to a connection from outside its callbacks. */
static void run_soon(HttpServer *server) {
        expect_work(server, 0);
        timer_set(&server->timeout, 0);
}

HttpPeer *http_peer_of(const HttpRequest *request) {
        return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
                ->socket_context;
}

bool http_peer_is_root(HttpRequest *request) {
        return http_peer_uid(http_peer_of(request)) == 0;
}

unsigned http_peer_hash(HttpRequest *request) {
        unsigned hash = 0;

        for (size_t i = 0; i < sizeof(struct in6_addr); i++)
                hash = hash * 31 + http_peer_of(request)->address.s6_addr[i];
        return hash;
}

void http_trust_peer(HttpRequest *request) {
        http_peers_trust(&request->server->peers, http_peer_of(request));
}

sd_event *http_event(const HttpRequest *request) {
        return request->server->event;
}

static void run(void *userdata) {
        MHD_UNSIGNED_LONG_LONG milliseconds;
        HttpServer *server = userdata;
        usec_t delay = USEC_INFINITY;

        (void) MHD_run(server->daemon);
        if (MHD_get_timeout(server->daemon, &milliseconds) == MHD_YES)
                delay = (usec_t) milliseconds * USEC_PER_MSEC;

        /* libmicrohttpd asks to run at once for as long as any TLS handshake is unfinished. So that a
         * stalled client cannot make the loop spin, it gets its way only for a few turns after real work. */
        if (delay > 0)
                server->eager_turns = 0;
        else if (server->eager_turns > 0)
                server->eager_turns--;
        else if (!TAILQ_EMPTY(&server->peers.untrusted))
                delay = STALLED_USEC;
        timer_set_after(&server->timeout, delay);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        expect_work(userdata, 0);
        run(userdata);
        return 0;
}

static void suspend(HttpRequest *request) {
        MHD_suspend_connection(request->connection);
        LIST_INSERT_HEAD(&request->server->suspended, request, suspended);
}

static void resume(HttpRequest *request) {
        LIST_REMOVE(request, suspended);
        MHD_resume_connection(request->connection);
        run_soon(request->server);
}

static void resume_streams(void *userdata) {
        HttpServer *server = userdata;

        for (HttpRequest *request = LIST_FIRST(&server->suspended), *next; request; request = next) {
                next = LIST_NEXT(request, suspended);
                if (!request->cancel)
                        resume(request);
        }
}

void http_resume_stream(HttpRequest *request) {
        FOREACH_LIST(suspended, &request->server->suspended, suspended)
                if (suspended == request) {
                        resume(request);
                        return;
                }
}

void http_defer(HttpRequest *request, Callback cancel, void *userdata) {
        request->cancel = cancel;
        request->cancel_userdata = userdata;
}

/* If the handler does not answer, libmicrohttpd calls on_request() again, which closes the connection. */
void http_continue(HttpRequest *request, HttpHandler handler, void *userdata) {
        request->cancel = NULL;
        (void) handler(request, request->method, request->path, userdata);
        if (!request->cancel)
                resume(request);
}

/* Called once for the headers, for each piece of the body, which no route reads, and once at the end. The
 * handler runs at the end, since libmicrohttpd closes the connection after an earlier answer. */
static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **state) {
        HttpServer *server = userdata;
        HttpRequest *request = *state;
        int r;

        if (!request) {
                request = *state = malloc(sizeof(HttpRequest));
                if (request)
                        *request = (HttpRequest){ server, connection };
                return request && http_peer_of(request) ? MHD_YES : MHD_NO;
        }
        if (*body_size > 0) {
                *body_size = 0;
                return MHD_YES;
        }
        if (request->path)
                return MHD_NO;

        if (!server->settings.is_on_network && http_peer_is_root(request))
                http_trust_peer(request);
        request->method = method;
        request->path = path;
        r = server->settings.handler(request, method, path, server->settings.userdata);
        if (request->cancel)
                suspend(request);
        return r < 0 ? MHD_NO : MHD_YES;
}

static void on_completed(void *userdata, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code) {
        _cleanup_free_ HttpRequest *request = TAKE_PTR(*state);

        /* Even root is trusted only during a request, so that idle connections do not pile up. */
        if (request && code == MHD_REQUEST_TERMINATED_COMPLETED_OK && http_peer_of(request) &&
            !request->server->settings.is_on_network)
                http_peers_distrust(&request->server->peers, http_peer_of(request));
        if (request && request->stream.release) {
                request->stream.release(request->stream.userdata);
                (void) MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
        }
}

const char *http_parameter(HttpRequest *request, const char *name) {
        return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *http_header(HttpRequest *request, const char *name) {
        return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool http_flag(HttpRequest *request, const char *name) {
        return TEXT_IN(http_parameter(request, name), "true", "1");
}

typedef struct Visitor {
        void (*visit)(void *userdata, const char *name, const char *value);
        void *userdata;
} Visitor;

static enum MHD_Result on_value(void *userdata, enum MHD_ValueKind kind, const char *name,
                                const char *value) {
        const Visitor *visitor = userdata;

        visitor->visit(visitor->userdata, name, strempty(value));
        return MHD_YES;
}

void http_visit(HttpRequest *request, enum MHD_ValueKind kind,
                void (*visit)(void *userdata, const char *name, const char *value), void *userdata) {
        (void) MHD_get_connection_values(request->connection, kind, on_value, &(Visitor){ visit, userdata });
}

/* Takes over the response. */
static int queue_response(HttpRequest *request, unsigned code, const char *content_type,
                          struct MHD_Response *response) {
        bool queued = (!content_type || MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                                                content_type) == MHD_YES) &&
                      MHD_queue_response(request->connection, code, response) == MHD_YES;

        MHD_destroy_response(response);
        return queued ? 0 : -ENOMEM;
}

/* Takes over the body. encoding is the Content-Encoding, or NULL for none. */
static int reply_encoded(HttpRequest *request, unsigned code, const char *content_type, const char *encoding,
                         void *body, size_t size) {
        struct MHD_Response *response = MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);

        if (!response) {
                free(body);
                return -ENOMEM;
        }
        if (encoding &&
            MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, encoding) != MHD_YES) {
                MHD_destroy_response(response);
                return -ENOMEM;
        }
        expect_work(request->server, size);
        return queue_response(request, code, content_type, response);
}

/* Takes over the text, which may be NULL. */
static int reply(HttpRequest *request, unsigned code, const char *content_type, char *text) {
        return text ? reply_encoded(request, code, content_type, /* encoding= */ NULL, text, strlen(text))
                    : -ENOMEM;
}

static char *dump(json_t *body) {
        char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));

        json_decref(body);
        return text;
}

int http_reply_text(HttpRequest *request, const char *content_type, char *body) {
        return body ? reply(request, MHD_HTTP_OK, content_type, body)
                    : http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
}

int http_reply_compressed(HttpRequest *request, const char *content_type, char *body) {
        void *compressed = NULL;
        size_t size;

        if (body && gzip_is_accepted(http_header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING)))
                compressed = gzip_compress(body, &size);
        if (!compressed)
                return http_reply_text(request, content_type, body);
        free(body);
        return reply_encoded(request, MHD_HTTP_OK, content_type, "gzip", compressed, size);
}

int http_reply_json(HttpRequest *request, json_t *body) {
        return http_reply_text(request, "application/json", dump(body));
}

int http_reply_error(HttpRequest *request, unsigned code, const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);

        if (request->server->settings.is_on_network)
                return reply(request, code, "text/plain; charset=utf-8", text_printable(strempty(message)));

        json_t *status = json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Status") },
                { "status", json_string("Failure") },
                { "code", json_integer(code) },
                { "message", json_text(message) },
        });
        return reply(request, code, "application/json", dump(status));
}

/* libmicrohttpd notices a hang-up only when it next writes, which for a quiet stream may be never. */
static bool client_has_left(const HttpRequest *request) {
        return poll(&(struct pollfd){ http_peer_of(request)->fd, POLLRDHUP }, 1, 0) > 0;
}

static ssize_t on_stream_read(void *userdata, uint64_t position, char *buffer, size_t size) {
        HttpRequest *request = userdata;
        ssize_t n = request->stream.read(request->stream.userdata, buffer, size);

        expect_work(request->server, size);
        if (n >= 0)
                return n > 0 ? n : MHD_CONTENT_READER_END_OF_STREAM;
        if (n != -EAGAIN || client_has_left(request))
                return MHD_CONTENT_READER_END_WITH_ERROR;

        suspend(request);
        timer_set_no_later(&request->server->poll, clock_monotonic() + STREAM_POLL_USEC);
        return 0;
}

int http_reply_stream(HttpRequest *request, const HttpStream *source) {
        struct MHD_Response *response = MHD_create_response_from_callback(
                MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, on_stream_read, request, NULL);

        request->stream = *source;
        (void) MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                         STREAM_PAUSE_SECONDS);
        return response ? queue_response(request, MHD_HTTP_OK, "text/plain", response) : -ENOMEM;
}

HttpServer *http_server_free(HttpServer *server) {
        if (!server)
                return NULL;

        /* libmicrohttpd refuses to stop while a connection is suspended. */
        sd_event_source_disable_unref(server->io);
        for (HttpRequest *request; (request = LIST_FIRST(&server->suspended));) {
                if (request->cancel)
                        request->cancel(request->cancel_userdata);
                resume(request);
        }
        if (server->daemon)
                MHD_stop_daemon(server->daemon);

        timer_done(&server->timeout);
        timer_done(&server->poll);
        timer_done(&server->peers.timer);
        return mfree(server);
}
DEFINE_CLEANUP(HttpServer *, http_server_free)

/* libmicrohttpd needs either a certificate or this callback. Each connection gets its own credentials
 * instead, so that the certificate can be replaced while connections use the old one. */
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *names, int n_names,
                          const gnutls_pk_algorithm_t *algorithms, int n_algorithms, gnutls_pcert_st **chain,
                          unsigned *length, gnutls_privkey_t *key) {
        return -1;
}

static struct MHD_Daemon *start_library(HttpServer *server, int fd) {
        const HttpSettings *settings = &server->settings;
        struct MHD_OptionItem options[] = {
                { MHD_OPTION_LISTEN_SOCKET, fd },
                { MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX },
                { MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS },
                { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t) http_peers_on_connection, &server->peers },
                { MHD_OPTION_NOTIFY_COMPLETED, (intptr_t) on_completed },
                { settings->tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, 0,
                  (void *) no_certificate },
                { MHD_OPTION_END },
        };

        return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (settings->tls ? MHD_USE_TLS : 0),
                                0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, options,
                                MHD_OPTION_END);
}

int http_server_new(sd_event *event, int listen_fd, const HttpSettings *settings, HttpServer **ret) {
        _cleanup_(http_server_freep) HttpServer *server = NEW(HttpServer, *settings, event);
        _cleanup_close_ int fd = listen_fd;
        const union MHD_DaemonInfo *info;
        int r;

        if (!server)
                return -ENOMEM;
        r = http_peers_init(&server->peers, event, settings->is_on_network, settings->tls);
        if (r < 0)
                return r;

        server->daemon = start_library(server, fd);
        if (!server->daemon)
                return negative_errno();
        (void) TAKE_FD(fd);

        info = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD);
        r = info ? sd_event_add_io(event, &server->io, info->epoll_fd, EPOLLIN, on_io, server) : -EOPNOTSUPP;
        if (r >= 0)
                r = timer_init(&server->timeout, event, run, server)
                            ?: timer_init(&server->poll, event, resume_streams, server);
        if (r >= 0 && settings->is_on_network)
                r = sd_event_source_set_priority(server->io, PRIORITY_CLIENTS)
                            ?: sd_event_source_set_priority(server->timeout.source, PRIORITY_CLIENTS);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(server);
        return 0;
}
