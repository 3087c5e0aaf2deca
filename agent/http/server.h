/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An HTTP server on the event loop: libmicrohttpd, fitted to sd-event. */
#pragma once

#include "base/timer.h"
#include "document/document.h"
#include "http/tls.h"

typedef struct HttpServer HttpServer;
typedef struct HttpRequest HttpRequest;

/* Must answer with one of the http_reply functions and return its result, or else call http_defer(). The
 * path is decoded. It and the method last as long as the request. */
typedef int (*HttpHandler)(HttpRequest *request, const char *method, const char *path, void *userdata);

typedef struct HttpSettings {
        HttpHandler handler;
        void *userdata;

        /* On a network, the agent's other work goes first, and errors are plain text as the kubelet's are. A
         * client is a stranger until http_trust_peer(). Strangers get little time, and make way for others.
         * Over a Unix socket, all clients make way but root, while it has a request under way. */
        bool is_on_network;
        TlsSource *tls; /* NULL for none */
} HttpSettings;

/* Takes over the listening socket. */
int http_server_new(sd_event *event, int listen_fd, const HttpSettings *settings, HttpServer **ret);
HttpServer *http_server_free(HttpServer *server);

/* NULL if there is none. */
const char *http_parameter(HttpRequest *request, const char *name);
const char *http_header(HttpRequest *request, const char *name);

bool http_flag(HttpRequest *request, const char *name);

typedef enum HttpPart {
        HTTP_PARAMETERS,
        HTTP_HEADERS,
} HttpPart;
void http_visit(HttpRequest *request, HttpPart part,
                void (*visit)(void *userdata, const char *name, const char *value), void *userdata);

/* Over a Unix socket. */
bool http_peer_is_root(HttpRequest *request);

/* Of its address on the network. */
unsigned http_peer_hash(HttpRequest *request);

/* As tls_peer_user(). */
const json_t *http_peer_user(HttpRequest *request);
void http_trust_peer(HttpRequest *request);

/* Puts the answer off. If the server is freed meanwhile, it calls cancel, and the request is gone. */
void http_defer(HttpRequest *request, TimerHandler cancel, void *userdata);

/* Takes a deferred request up again, with a handler that may also defer it. */
void http_continue(HttpRequest *request, HttpHandler handler, void *userdata);

/* Takes over the body. NULL stands for running out of memory. */
int http_reply_json(HttpRequest *request, json_t *body);
int http_reply_text(HttpRequest *request, const char *content_type, char *body);

/* As a Kubernetes Status object, unless on a network. */
int http_reply_error(HttpRequest *request, unsigned code, const char *format, ...) _printf_(3, 4);

typedef struct HttpStream {
        /* Returns a count; 0 at the end; -EAGAIN to be asked again a little later; or another error. */
        ssize_t (*read)(void *userdata, char *buffer, size_t size);
        void (*release)(void *userdata);
        void *userdata;
} HttpStream;

/* Plain text. The source is released whatever happens. */
int http_reply_stream(HttpRequest *request, const HttpStream *source);

/* Asks a stream that gave -EAGAIN again at once. */
void http_resume_stream(HttpRequest *request);

typedef struct HttpHeader {
        const char *name, *value;
} HttpHeader;
typedef ARRAY(HttpHeader) HttpHeaders;

/* Switches protocols, and from then on passes bytes between the client and a socket, which it takes over. */
int http_reply_tunnel(HttpRequest *request, const HttpHeaders *headers, int fd);
