/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An HTTP server on the event loop: libmicrohttpd, fitted to sd-event. */
#pragma once

#include <systemd/sd-event.h>

#include "base/json.h"

typedef struct HttpServer HttpServer;
typedef struct HttpRequest HttpRequest;

/* Must answer with one of the http_reply functions, and return its result. The path is decoded. */
typedef int (*HttpHandler)(HttpRequest *request, const char *method, const char *path, void *userdata);

/* Takes over the listening socket. */
int http_server_new(sd_event *event, int listen_fd, HttpHandler handler, void *userdata, HttpServer **ret);
HttpServer *http_server_free(HttpServer *server);

/* A query parameter, or NULL. */
const char *http_parameter(HttpRequest *request, const char *name);

/* Over a Unix socket. */
bool http_peer_is_root(HttpRequest *request);

/* Takes over the body. NULL stands for running out of memory. */
int http_reply_json(HttpRequest *request, json_t *body);

/* As a Kubernetes Status object. */
int http_reply_error(HttpRequest *request, unsigned code, const char *format, ...) _printf_(3, 4);

typedef struct HttpStream {
        /* Returns a count; 0 at the end; -EAGAIN to be asked again a little later; or another error. */
        ssize_t (*read)(void *userdata, char *buffer, size_t size);
        void (*release)(void *userdata);
        void *userdata;
} HttpStream;

/* Plain text. The source is released whatever happens. */
int http_reply_stream(HttpRequest *request, const HttpStream *source);
