/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A connection that has switched protocols, whose bytes are passed on unread. */
#include <fcntl.h>
#include <sys/socket.h>

#include "server/http-internal.h"

typedef enum Side {
        SIDE_CLIENT,
        SIDE_UPSTREAM,
        SIDE_COUNT,
} Side;

typedef struct End {
        int fd;
        sd_event_source *source;
        size_t start, size; /* of what was read from this end and is not yet written to the other */
        char buffer[32 * KIB];
} End;

typedef struct Tunnel {
        HttpServer *server;
        LIST_ENTRY(Tunnel) tunnels;
        struct MHD_UpgradeResponseHandle *handle;
        End ends[SIDE_COUNT];

        /* With TLS, the client's end is a socket pair, through which the library does not pass a hang-up. */
        int wire_fd;
        sd_event_source *wire_source;
} Tunnel;

static void tunnel_close(Tunnel *tunnel) {
        LIST_REMOVE(tunnel, tunnels);
        for (Side side = 0; side < SIDE_COUNT; side++)
                sd_event_source_disable_unref(tunnel->ends[side].source);
        sd_event_source_disable_unref(tunnel->wire_source);
        safe_close(tunnel->wire_fd);
        safe_close(tunnel->ends[SIDE_UPSTREAM].fd);

        (void) MHD_upgrade_action(tunnel->handle, MHD_UPGRADE_ACTION_CLOSE);
        http_run_soon(tunnel->server);
        free(tunnel);
}

void http_close_tunnels(HttpServer *server) {
        for (Tunnel *tunnel = LIST_FIRST(&server->tunnels), *next; tunnel; tunnel = next) {
                next = LIST_NEXT(tunnel, tunnels);
                tunnel_close(tunnel);
        }
}

/* False once "from" has ended, and all that it sent is passed on. What "to" no longer takes is dropped,
 * because its last words may still be on their way. */
static bool pump(End *from, const End *to) {
        ssize_t n;

        if (from->size == 0) {
                n = recv(from->fd, from->buffer, sizeof(from->buffer), MSG_DONTWAIT);
                if (n <= 0)
                        return n < 0 && errno == EAGAIN;
                from->start = 0;
                from->size = (size_t) n;
        }

        n = send(to->fd, from->buffer + from->start, from->size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (n < 0)
                n = errno == EAGAIN ? 0 : (ssize_t) from->size;
        from->start += (size_t) n;
        from->size -= (size_t) n;
        return true;
}

/* An end that is waited on for nothing is taken off the loop, which would otherwise report its hang-up. */
static bool watch_ends(const Tunnel *tunnel) {
        for (Side side = 0; side < SIDE_COUNT; side++) {
                const End *end = &tunnel->ends[side], *other = &tunnel->ends[!side];
                uint32_t events = (end->size == 0 ? EPOLLIN : 0) | (other->size > 0 ? EPOLLOUT : 0);

                if (sd_event_source_set_io_events(end->source, events) < 0 ||
                    sd_event_source_set_enabled(end->source, events ? SD_EVENT_ON : SD_EVENT_OFF) < 0)
                        return false;
        }
        return true;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Tunnel *tunnel = userdata;
        End *client = &tunnel->ends[SIDE_CLIENT], *upstream = &tunnel->ends[SIDE_UPSTREAM];

        if (source == tunnel->wire_source || !pump(upstream, client) || !pump(client, upstream) ||
            !watch_ends(tunnel))
                tunnel_close(tunnel);
        return 0;
}

static bool add_source(Tunnel *tunnel, int fd, uint32_t events, sd_event_source **ret) {
        return sd_event_add_io(tunnel->server->event, ret, fd, events, on_io, tunnel) >= 0 &&
               sd_event_source_set_priority(*ret, PRIORITY_CLIENTS) >= 0;
}

static void on_upgraded(void *userdata, struct MHD_Connection *connection, void *state, const char *early,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *handle) {
        Tunnel *tunnel = calloc(1, sizeof(Tunnel));
        HttpRequest *request = state;
        End *client, *upstream;

        if (!tunnel) {
                (void) MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
                return;
        }

        client = &tunnel->ends[SIDE_CLIENT];
        upstream = &tunnel->ends[SIDE_UPSTREAM];
        tunnel->server = request->server;
        tunnel->handle = handle;
        tunnel->wire_fd = fcntl(http_peer_of(request)->fd, F_DUPFD_CLOEXEC, 3);
        client->fd = fd;
        upstream->fd = TAKE_FD(request->tunnel_fd);
        LIST_INSERT_HEAD(&tunnel->server->tunnels, tunnel, tunnels);

        client->size = MIN(early_size, sizeof(client->buffer));
        if (client->size > 0)
                memcpy(client->buffer, early, client->size);
        if (client->size < early_size || !add_source(tunnel, client->fd, 0, &client->source) ||
            !add_source(tunnel, upstream->fd, 0, &upstream->source) ||
            !add_source(tunnel, tunnel->wire_fd, EPOLLRDHUP, &tunnel->wire_source) || !watch_ends(tunnel))
                tunnel_close(tunnel);
}

int http_reply_tunnel(HttpRequest *request, const HttpHeaders *headers, int fd) {
        struct MHD_Response *response = MHD_create_response_for_upgrade(on_upgraded, NULL);

        request->tunnel_fd = fd;
        if (!response)
                return -ENOMEM;
        FOREACH_ITEM(header, *headers)
                (void) MHD_add_response_header(response, header->name, header->value);
        return http_queue(request, MHD_HTTP_SWITCHING_PROTOCOLS, NULL, response);
}
