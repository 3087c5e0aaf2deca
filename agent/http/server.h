/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An HTTP server on the event loop: libmicrohttpd, fitted to sd-event. */
#pragma once

#include "base/timer.h"
#include "document/document.h"
#include "http/peers.h"

typedef struct HttpServer HttpServer;
typedef struct HttpRequest HttpRequest;

/* A handler must either answer with one of the http_reply functions and return its result, or call
 * http_defer(). The path is percent-decoded. The path and the method last as long as the request. */
typedef int (*HttpHandler)(HttpRequest *request, const char *method, const char *path, void *userdata);

typedef struct HttpSettings {
        HttpHandler handler;
        void *userdata;

        /* On a network, the server runs at a lower priority than the agent's own work, errors are plain text
         * as the kubelet's are, and a client is untrusted (see peers.h) until http_trust_peer(). Over a Unix
         * socket, only root is trusted, and only while it has a request under way. */
        bool is_on_network;
        TlsSource *tls; /* NULL for none */
} HttpSettings;

/* Takes over the listening socket. */
int http_server_new(sd_event *event, int listen_fd, const HttpSettings *settings, HttpServer **ret);
HttpServer *http_server_free(HttpServer *server);

/* A query parameter, and a header. NULL if the request has none of that name. */
const char *http_parameter(HttpRequest *request, const char *name);
const char *http_header(HttpRequest *request, const char *name);

bool http_flag(HttpRequest *request, const char *name);

/* Calls visit for each header (MHD_HEADER_KIND) or each query parameter (MHD_GET_ARGUMENT_KIND). */
void http_visit(HttpRequest *request, enum MHD_ValueKind kind,
                void (*visit)(void *userdata, const char *name, const char *value), void *userdata);

HttpPeer *http_peer_of(const HttpRequest *request);
sd_event *http_event(const HttpRequest *request);

/* Only for a Unix socket. */
bool http_peer_is_root(HttpRequest *request);

/* A hash of the client's IP address. */
unsigned http_peer_hash(HttpRequest *request);

void http_trust_peer(HttpRequest *request);

/* Lets a handler answer later, through http_continue(). If the server is freed before that, it calls cancel,
 * after which the request must not be used. */
void http_defer(HttpRequest *request, Callback cancel, void *userdata);

/* Calls a handler for a deferred request. That handler may defer it again. */
void http_continue(HttpRequest *request, HttpHandler handler, void *userdata);

/* These take over the body. A NULL body is answered as lack of memory. */
int http_reply_json(HttpRequest *request, json_t *body);
int http_reply_text(HttpRequest *request, const char *content_type, char *body);
/* Likewise, but with gzip if the client accepts that. */
int http_reply_compressed(HttpRequest *request, const char *content_type, char *body);

/* Answers with a v1 Status over a Unix socket, and with plain text on a network. */
int http_reply_error(HttpRequest *request, unsigned code, const char *format, ...) _printf_(3, 4);

typedef struct HttpStream {
        /* Returns a count; 0 at the end; -EAGAIN to be asked again a little later; or another error.
         * libmicrohttpd offers more than 100 bytes each time. */
        ssize_t (*read)(void *userdata, char *buffer, size_t size);
        void (*release)(void *userdata);
        void *userdata;
} HttpStream;

/* Answers with a stream of plain text. The source is released even after a failure. */
int http_reply_stream(HttpRequest *request, const HttpStream *source);

/* Reads a stream that returned -EAGAIN again, without waiting for the next poll. */
void http_resume_stream(HttpRequest *request);
