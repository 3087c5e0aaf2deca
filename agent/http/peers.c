/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "http/peers.h"

#include <sys/socket.h>

#define NETWORK_UNTRUSTED_MAX 64U
#define LOCAL_UNTRUSTED_MAX 128U
#define UNTRUSTED_TIMEOUT_USEC (20 * USEC_PER_SEC)

uid_t http_peer_uid(const HttpPeer *peer) {
        struct ucred credentials;
        socklen_t size = sizeof(credentials);

        return getsockopt(peer->fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 ? credentials.uid
                                                                                       : (uid_t) -1;
}

void http_peers_trust(HttpPeers *peers, HttpPeer *peer) {
        if (peer->deadline > 0)
                TAILQ_REMOVE(&peers->untrusted, peer, untrusted);
        peer->deadline = 0;
}

/* libmicrohttpd then finds the connection closed, and frees it. */
static void disconnect(HttpPeers *peers, HttpPeer *peer) {
        http_peers_trust(peers, peer);
        (void) shutdown(peer->fd, SHUT_RDWR);
}

static void on_deadline(void *userdata) {
        HttpPeers *peers = userdata;
        HttpPeer *oldest;

        while ((oldest = TAILQ_FIRST(&peers->untrusted)) && oldest->deadline <= clock_monotonic())
                disconnect(peers, oldest);
        if (oldest)
                timer_set(&peers->timer, oldest->deadline);
}

/* If too many clients are untrusted, the oldest from the address that has the most. Else NULL. */
static HttpPeer *find_excess(const HttpPeers *peers) {
        HttpPeer *worst = NULL;
        size_t total = 0, most = 0;

        FOREACH_TAILQ(peer, &peers->untrusted, untrusted)
                total++;
        if (total <= (peers->is_on_network ? NETWORK_UNTRUSTED_MAX : LOCAL_UNTRUSTED_MAX))
                return NULL;

        FOREACH_TAILQ(peer, &peers->untrusted, untrusted) {
                size_t alike = 0;

                FOREACH_TAILQ(other, &peers->untrusted, untrusted)
                        alike += IN6_ARE_ADDR_EQUAL(&peer->address, &other->address);
                if (alike > most) {
                        most = alike;
                        worst = peer;
                }
        }
        return worst;
}

void http_peers_distrust(HttpPeers *peers, HttpPeer *peer) {
        HttpPeer *excess;

        http_peers_trust(peers, peer);

        peer->deadline = peers->is_on_network ? clock_monotonic() + UNTRUSTED_TIMEOUT_USEC : USEC_INFINITY;
        TAILQ_INSERT_TAIL(&peers->untrusted, peer, untrusted);
        timer_set_no_later(&peers->timer, peer->deadline);

        excess = find_excess(peers);
        if (excess)
                disconnect(peers, excess);
}

static void set_address(HttpPeer *peer, const struct sockaddr *address) {
        if (address->sa_family == AF_INET6)
                peer->address = ((const struct sockaddr_in6 *) address)->sin6_addr;
        else
                peer->address.s6_addr32[3] = ((const struct sockaddr_in *) address)->sin_addr.s_addr;
}

void http_peers_on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                              enum MHD_ConnectionNotificationCode code) {
        HttpPeers *peers = userdata;
        HttpPeer *peer = *context;
        int fd;

        if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
                if (peer) {
                        http_peers_trust(peers, peer);
                        tls_peer_done(&peer->tls);
                }
                free(peer);
                return;
        }

        fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        peer = *context = calloc(1, sizeof(HttpPeer));
        if (!peer || (peers->tls &&
                      tls_peer_init(&peer->tls, peers->tls,
                                    MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
                                            ->tls_session) < 0))
                (void) shutdown(fd, SHUT_RDWR);
        if (!peer)
                return;

        peer->fd = fd;
        if (peers->is_on_network)
                set_address(peer, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                                          ->client_addr);
        else
                peer->address.s6_addr32[3] = http_peer_uid(peer);
        http_peers_distrust(peers, peer);
}

int http_peers_init(HttpPeers *peers, sd_event *event, bool is_on_network, TlsSource *tls) {
        *peers = (HttpPeers){ is_on_network, tls };
        TAILQ_INIT(&peers->untrusted);
        return timer_init(&peers->timer, event, on_deadline, peers);
}
