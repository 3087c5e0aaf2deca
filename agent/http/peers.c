/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who is at the other end of a connection. Clients that have shown no credential are bounded in number and
 * in time, so that they cannot keep out those that have one. */
#include <sys/socket.h>

#include "http/internal.h"

#define NETWORK_STRANGERS_MAX 64U
#define LOCAL_STRANGERS_MAX 128U
#define STRANGER_PATIENCE_USEC (20 * USEC_PER_SEC)

HttpPeer *http_peer_of(const HttpRequest *request) {
        return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
                ->socket_context;
}

static uid_t user_of(const HttpPeer *peer) {
        struct ucred credentials;
        socklen_t size = sizeof(credentials);

        return getsockopt(peer->fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 ? credentials.uid
                                                                                       : (uid_t) -1;
}

bool http_peer_is_root(HttpRequest *request) {
        return user_of(http_peer_of(request)) == 0;
}

unsigned http_peer_hash(HttpRequest *request) {
        unsigned hash = 0;

        for (size_t i = 0; i < sizeof(struct in6_addr); i++)
                hash = hash * 31 + http_peer_of(request)->address.s6_addr[i];
        return hash;
}

const json_t *http_peer_user(HttpRequest *request) {
        return tls_peer_user(&http_peer_of(request)->tls);
}

static void unlist(HttpServer *server, HttpPeer *peer) {
        if (peer->deadline > 0)
                TAILQ_REMOVE(&server->strangers, peer, strangers);
        peer->deadline = 0;
}

void http_trust_peer(HttpRequest *request) {
        unlist(request->server, http_peer_of(request));
}

/* The library then finds the connection closed. */
static void dismiss(HttpServer *server, HttpPeer *peer) {
        unlist(server, peer);
        (void) shutdown(peer->fd, SHUT_RDWR);
}

void http_on_patience(void *userdata) {
        HttpServer *server = userdata;
        HttpPeer *oldest;

        while ((oldest = TAILQ_FIRST(&server->strangers)) && oldest->deadline <= clock_monotonic())
                dismiss(server, oldest);
        if (oldest)
                timer_set(&server->patience, oldest->deadline);
}

/* The oldest from the address that has the most. NULL while there is room. */
static HttpPeer *find_excess(const HttpServer *server) {
        HttpPeer *peer, *other, *worst = NULL;
        size_t total = 0, most = 0;

        TAILQ_FOREACH(peer, &server->strangers, strangers)
                total++;
        if (total <= (server->settings.is_on_network ? NETWORK_STRANGERS_MAX : LOCAL_STRANGERS_MAX))
                return NULL;

        TAILQ_FOREACH(peer, &server->strangers, strangers) {
                size_t alike = 0;

                TAILQ_FOREACH(other, &server->strangers, strangers)
                        alike += IN6_ARE_ADDR_EQUAL(&peer->address, &other->address);
                if (alike > most) {
                        most = alike;
                        worst = peer;
                }
        }
        return worst;
}

static void list_stranger(HttpServer *server, HttpPeer *peer) {
        HttpPeer *excess;

        peer->deadline =
                server->settings.is_on_network ? clock_monotonic() + STRANGER_PATIENCE_USEC : USEC_INFINITY;
        TAILQ_INSERT_TAIL(&server->strangers, peer, strangers);
        timer_set_no_later(&server->patience, peer->deadline);

        excess = find_excess(server);
        if (excess)
                dismiss(server, excess);
}

void http_note_idle(HttpRequest *request) {
        HttpPeer *peer = http_peer_of(request);

        if (peer && !request->server->settings.is_on_network) {
                unlist(request->server, peer);
                list_stranger(request->server, peer);
        }
}

static void take_address(HttpPeer *peer, const struct sockaddr *address) {
        if (address->sa_family == AF_INET6)
                peer->address = ((const struct sockaddr_in6 *) address)->sin6_addr;
        else
                peer->address.s6_addr32[3] = ((const struct sockaddr_in *) address)->sin_addr.s_addr;
}

void http_on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code) {
        HttpServer *server = userdata;
        HttpPeer *peer = *context;
        int fd;

        if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
                if (peer) {
                        unlist(server, peer);
                        tls_peer_done(&peer->tls);
                }
                free(peer);
                return;
        }

        fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        peer = *context = calloc(1, sizeof(HttpPeer));
        if (!peer || (server->settings.tls &&
                      tls_peer_init(&peer->tls, server->settings.tls,
                                    MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
                                            ->tls_session) < 0))
                (void) shutdown(fd, SHUT_RDWR);
        if (!peer)
                return;

        peer->fd = fd;
        if (server->settings.is_on_network)
                take_address(peer, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                                           ->client_addr);
        else
                peer->address.s6_addr32[3] = user_of(peer);
        list_stranger(server, peer);
}
