/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the HTTP server share. */
#pragma once

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/queue.h>

#include "http/server.h"

#define HTTP_IDLE_SECONDS 90U

typedef struct HttpPeer {
        int fd;
        TlsPeer tls;

        TAILQ_ENTRY(HttpPeer) strangers;
        usec_t deadline;         /* 0 unless it is a stranger */
        struct in6_addr address; /* over a Unix socket, its user id */
} HttpPeer;

struct HttpServer {
        HttpSettings settings;
        sd_event *event;

        struct MHD_Daemon *daemon;
        sd_event_source *io;
        Timer timeout, poll, patience;
        size_t eager_turns; /* of the library, that real work may still need */

        TAILQ_HEAD(, HttpPeer) strangers; /* oldest first */
        LIST_HEAD(, HttpRequest) suspended;
};

struct HttpRequest {
        HttpServer *server;
        struct MHD_Connection *connection;
        const char *method, *path; /* set once it has been handled */

        LIST_ENTRY(HttpRequest) suspended;
        TimerHandler cancel; /* while it is deferred; a stream that waits has none */
        void *cancel_userdata;

        HttpStream stream;
};

HttpPeer *http_peer_of(const HttpRequest *request);

static inline void http_note_work(HttpServer *server, size_t bytes) {
        server->eager_turns = MAX(server->eager_turns, 4 + bytes / (8 * KIB));
}

/* The library must run after anything was done to a connection from outside its callbacks. */
static inline void http_run_soon(HttpServer *server) {
        http_note_work(server, 0);
        timer_set(&server->timeout, 0);
}

void http_suspend(HttpRequest *request);

/* An MHD_NotifyConnectionCallback, and the timer that dismisses strangers. */
void http_on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code);
void http_on_patience(void *userdata);

/* For a request that has been answered, on a connection that may stay open. */
void http_note_idle(HttpRequest *request);
