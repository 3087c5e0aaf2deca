/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server, and the course of a request. */
#include <gnutls/abstract.h>

#include "http/internal.h"

#define CONNECTIONS_MAX 512U
#define STALLED_USEC (100 * USEC_PER_MSEC)

static void run(void *userdata) {
        MHD_UNSIGNED_LONG_LONG milliseconds;
        HttpServer *server = userdata;
        usec_t delay = USEC_INFINITY;

        (void) MHD_run(server->daemon);
        if (MHD_get_timeout(server->daemon, &milliseconds) == MHD_YES)
                delay = (usec_t) milliseconds * USEC_PER_MSEC;

        /* The library asks to run at once for as long as any TLS handshake is unfinished. */
        if (delay > 0)
                server->eager_turns = 0;
        else if (server->eager_turns > 0)
                server->eager_turns--;
        else if (!TAILQ_EMPTY(&server->strangers))
                delay = STALLED_USEC;
        timer_set_after(&server->timeout, delay);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        http_note_work(userdata, 0);
        run(userdata);
        return 0;
}

void http_suspend(HttpRequest *request) {
        MHD_suspend_connection(request->connection);
        LIST_INSERT_HEAD(&request->server->suspended, request, suspended);
}

static void resume(HttpRequest *request) {
        LIST_REMOVE(request, suspended);
        MHD_resume_connection(request->connection);
        http_run_soon(request->server);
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
        HttpRequest *suspended;

        LIST_FOREACH(suspended, &request->server->suspended, suspended)
                if (suspended == request) {
                        resume(request);
                        return;
                }
}

void http_defer(HttpRequest *request, TimerHandler cancel, void *userdata) {
        request->cancel = cancel;
        request->cancel_userdata = userdata;
}

/* If the handler fails to answer, the library asks on_request() again, which hangs up. */
void http_continue(HttpRequest *request, HttpHandler handler, void *userdata) {
        request->cancel = NULL;
        (void) handler(request, request->method, request->path, userdata);
        if (!request->cancel)
                resume(request);
}

/* Called for the headers, for each piece of a body, which no route wants, and at the end. An earlier answer
 * would cost the client its connection. */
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
                http_suspend(request);
        return r < 0 ? MHD_NO : MHD_YES;
}

static void on_completed(void *userdata, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code) {
        _cleanup_free_ HttpRequest *request = TAKE_PTR(*state);

        if (request && code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
                http_note_idle(request);
        if (request && request->stream.release) {
                request->stream.release(request->stream.userdata);
                (void) MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                                 HTTP_IDLE_SECONDS);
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

void http_visit(HttpRequest *request, HttpPart part,
                void (*visit)(void *userdata, const char *name, const char *value), void *userdata) {
        (void) MHD_get_connection_values(request->connection,
                                         part == HTTP_HEADERS ? MHD_HEADER_KIND : MHD_GET_ARGUMENT_KIND,
                                         on_value, &(Visitor){ visit, userdata });
}

HttpServer *http_server_free(HttpServer *server) {
        if (!server)
                return NULL;

        /* The library refuses to stop while a connection is suspended. */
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
        timer_done(&server->patience);
        free(server);
        return NULL;
}
DEFINE_CLEANUP(HttpServer *, http_server_free)

/* The library wants a certificate or this. Each connection gets its own credentials instead, so that they
 * can be replaced while others are in use. */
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
                { MHD_OPTION_CONNECTION_TIMEOUT, HTTP_IDLE_SECONDS },
                { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t) http_on_connection, server },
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
        _cleanup_(http_server_freep) HttpServer *server = malloc(sizeof(HttpServer));
        _cleanup_close_ int fd = listen_fd;
        const union MHD_DaemonInfo *info;
        int r;

        if (!server)
                return -ENOMEM;
        *server = (HttpServer){ *settings, event };
        TAILQ_INIT(&server->strangers);

        server->daemon = start_library(server, fd);
        if (!server->daemon)
                return negative_errno();
        (void) TAKE_FD(fd);

        info = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD);
        r = info ? sd_event_add_io(event, &server->io, info->epoll_fd, EPOLLIN, on_io, server) : -EOPNOTSUPP;
        if (r >= 0)
                r = timer_init(&server->timeout, event, run, server) ?: timer_init(&server->poll, event, resume_streams, server) ?: timer_init(&server->patience, event, http_on_patience, server);
        if (r >= 0 && settings->is_on_network)
                r = sd_event_source_set_priority(server->io, PRIORITY_CLIENTS)
                            ?: sd_event_source_set_priority(server->timeout.source, PRIORITY_CLIENTS);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(server);
        return 0;
}
