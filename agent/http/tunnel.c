/* SPDX-License-Identifier: GPL-2.0-or-later */
/* To libmicrohttpd a tunnel is a deferred request. The library's own upgrades do not work: with TLS and
 * epoll, version 0.9.75 stops reading when several records arrive together. */
#include "http/tunnel.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

typedef enum Side {
        SIDE_CLIENT,
        SIDE_UPSTREAM,
        SIDE_COUNT,
} Side;

typedef struct End {
        int fd;
        gnutls_session_t tls; /* may be NULL */
        sd_event_source *source;
        size_t start, size;    /* of what was read from this end and is not yet written to the other */
        char buffer[32 * KIB]; /* more than a TLS record, so that GnuTLS holds nothing back from epoll */
} End;

typedef struct Tunnel {
        HttpRequest *request;
        End ends[SIDE_COUNT];
} Tunnel;

static void tunnel_free(void *userdata) {
        Tunnel *tunnel = userdata;

        for (Side side = 0; side < SIDE_COUNT; side++)
                sd_event_source_disable_unref(tunnel->ends[side].source);
        safe_close(tunnel->ends[SIDE_UPSTREAM].fd);
        free(tunnel);
}

static int hang_up(HttpRequest *request, const char *method, const char *path, void *userdata) {
        tunnel_free(userdata);
        return -ECONNRESET;
}

/* Turns the result of a send or a receive into a size or a negative errno. */
static ssize_t outcome(const End *end, ssize_t n) {
        if (n >= 0)
                return n;
        if (!end->tls)
                return negative_errno();
        return n == GNUTLS_E_AGAIN || n == GNUTLS_E_INTERRUPTED ? -EAGAIN : -EIO;
}

/* Passes bytes on in one direction. False once "from" has ended and all its bytes are passed on. Bytes that
 * "to" refuses are dropped without ending the tunnel, since its own output may still be on the way. */
static bool pump(End *from, const End *to) {
        const char *data;
        ssize_t n;

        if (from->size == 0) {
                n = outcome(from,
                            from->tls ? gnutls_record_recv(from->tls, from->buffer, sizeof(from->buffer))
                                      : recv(from->fd, from->buffer, sizeof(from->buffer), MSG_DONTWAIT));
                if (n <= 0)
                        return n == -EAGAIN;
                from->start = 0;
                from->size = (size_t) n;
        }

        data = from->buffer + from->start;
        n = outcome(to, to->tls ? gnutls_record_send(to->tls, data, from->size)
                                : send(to->fd, data, from->size, MSG_DONTWAIT | MSG_NOSIGNAL));
        if (n < 0)
                n = n == -EAGAIN ? 0 : (ssize_t) from->size;
        from->start += (size_t) n;
        from->size -= (size_t) n;
        return true;
}

/* The client's hang-up ends the tunnel even while the client is not being read. The runtime's counts only
 * after its remaining output, so until that can be read its socket is taken off the loop, which would keep
 * reporting the hang-up. */
static bool watch_ends(const Tunnel *tunnel) {
        for (Side side = 0; side < SIDE_COUNT; side++) {
                const End *end = &tunnel->ends[side], *other = &tunnel->ends[!side];
                uint32_t unread = side == SIDE_CLIENT ? EPOLLRDHUP : 0;
                uint32_t events = (end->size == 0 ? EPOLLIN : unread) | (other->size > 0 ? EPOLLOUT : 0);

                if (sd_event_source_set_io_events(end->source, events) < 0 ||
                    sd_event_source_set_enabled(end->source, events ? SD_EVENT_ON : SD_EVENT_OFF) < 0)
                        return false;
        }
        return true;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Tunnel *tunnel = userdata;
        End *client = &tunnel->ends[SIDE_CLIENT], *upstream = &tunnel->ends[SIDE_UPSTREAM];

        if ((events & EPOLLRDHUP) || !pump(upstream, client) || !pump(client, upstream) ||
            !watch_ends(tunnel))
                http_continue(tunnel->request, hang_up, tunnel);
        return 0;
}

static bool add_source(Tunnel *tunnel, End *end) {
        return sd_event_add_io(http_event(tunnel->request), &end->source, end->fd, 0, on_io, tunnel) >= 0 &&
               sd_event_source_set_priority(end->source, PRIORITY_CLIENTS) >= 0;
}

/* Puts the response's head into the runtime's buffer, so that the client gets it first. */
static bool write_head(End *upstream, const HttpHeaders *headers) {
        FILE *out = fmemopen(upstream->buffer, sizeof(upstream->buffer), "w");

        if (!out)
                return false;
        (void) fputs("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n", out);
        FOREACH_ITEM(header, *headers)
                (void) fprintf(out, "%s: %s\r\n", header->name, header->value);
        (void) fputs("\r\n", out);
        upstream->size = (size_t) ftell(out);
        return fclose(out) == 0 && upstream->size < sizeof(upstream->buffer);
}

int http_reply_tunnel(HttpRequest *request, const HttpHeaders *headers, int fd) {
        const HttpPeer *peer = http_peer_of(request);
        Tunnel *tunnel = calloc(1, sizeof(Tunnel));
        End *client, *upstream;

        if (!tunnel) {
                safe_close(fd);
                return -ENOMEM;
        }

        tunnel->request = request;
        client = &tunnel->ends[SIDE_CLIENT];
        client->fd = peer->fd;
        client->tls = peer->tls.session;
        upstream = &tunnel->ends[SIDE_UPSTREAM];
        upstream->fd = fd;
        if (!write_head(upstream, headers) || !add_source(tunnel, client) || !add_source(tunnel, upstream) ||
            !watch_ends(tunnel)) {
                tunnel_free(tunnel);
                return -ENOMEM;
        }

        /* Keystrokes must not wait for Nagle's algorithm. */
        (void) setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        http_defer(request, tunnel_free, tunnel);
        return 0;
}
