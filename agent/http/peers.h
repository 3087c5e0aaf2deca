/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The clients of one HTTP server. Untrusted clients, which have not shown a valid credential, are limited in
 * number and in time, so that they cannot keep the others out. */
#pragma once

#include <microhttpd.h>
#include <netinet/in.h>

#include "base/timer.h"
#include "http/tls.h"

/* The client of one connection. */
typedef struct HttpPeer {
        int fd;
        TlsPeer tls;
        struct in6_addr address; /* over a Unix socket, the client's user id */

        TAILQ_ENTRY(HttpPeer) untrusted;
        usec_t deadline; /* when it is disconnected; 0 while it is trusted */
} HttpPeer;

typedef struct HttpPeers {
        bool is_on_network;
        TlsSource *tls;                   /* may be NULL */
        TAILQ_HEAD(, HttpPeer) untrusted; /* oldest first */
        Timer timer;                      /* for their deadlines; the owner releases it */
} HttpPeers;

int http_peers_init(HttpPeers *peers, sd_event *event, bool is_on_network, TlsSource *tls);

/* An MHD_NotifyConnectionCallback, whose userdata is the HttpPeers. Creates and frees the connection's
 * HttpPeer, which starts out untrusted. */
void http_peers_on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                              enum MHD_ConnectionNotificationCode code);

void http_peers_trust(HttpPeers *peers, HttpPeer *peer);
/* Makes it the newest untrusted client. If there are too many then, disconnects one. */
void http_peers_distrust(HttpPeers *peers, HttpPeer *peer);

/* The user at the other end of a Unix socket; -1 if unknown. */
uid_t http_peer_uid(const HttpPeer *peer);
