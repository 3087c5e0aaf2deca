/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/dial.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/text.h"

/* How long to wait for one address before also trying the next. Go's dialer waits as long for IPv6. */
#define FALLBACK_DELAY_USEC (300 * USEC_PER_MSEC)

Authority authority_format(const char *host, uint16_t port) {
        Authority authority;

        (void) TEXT_FORMAT(authority.text, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
        return authority;
}

static Authority authority_from_address(const SocketAddress *address) {
        bool is_v4 = address->any.sa_family == AF_INET;
        char host[INET6_ADDRSTRLEN] = "";

        (void) inet_ntop(address->any.sa_family,
                         is_v4 ? (const void *) &address->v4.sin_addr : &address->v6.sin6_addr, host,
                         sizeof(host));
        return authority_format(host, ntohs(is_v4 ? address->v4.sin_port : address->v6.sin6_port));
}

static void close_attempts(Dial *dial) {
        for (size_t i = 0; i < dial->n_tried; i++)
                dial->attempts[i] = sd_event_source_disable_unref(dial->attempts[i]);
        dial->n_tried = dial->n_failed = 0;
}

static void finish(Dial *dial, int fd) {
        close_attempts(dial);
        timer_set(&dial->timer, USEC_INFINITY);
        dial->handler(dial->userdata, fd, dial->error.message);
}

static void fail_attempt(Dial *dial, size_t index, int code) {
        char reason[128];

        dial->attempts[index] = sd_event_source_disable_unref(dial->attempts[index]);
        if (dial->n_failed++ == 0) {
                (void) TEXT_FORMAT(reason, "%s", strerror(-code));
                reason[0] = (char) tolower((unsigned char) reason[0]);
                dial->code = error_set(&dial->error, code, "dial tcp %s: connect: %s",
                                       authority_from_address(&dial->query.found.items[index]).text, reason);
        }
        timer_set(&dial->timer, 0);
}

static int on_writable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Dial *dial = userdata;
        size_t index = 0;
        int code;

        if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) }) < 0)
                code = errno;

        /* A peer that resets the connection has accepted it first. */
        if (code == 0 || code == ECONNRESET || code == EPIPE) {
                (void) sd_event_source_set_io_fd_own(source, false);
                finish(dial, fd);
                return 0;
        }

        while (dial->attempts[index] != source)
                index++;
        fail_attempt(dial, index, -code);
        return 0;
}

static int attempt(Dial *dial, size_t index) {
        SocketAddress *address = &dial->query.found.items[index];
        _cleanup_close_ int fd = -EBADF;
        int r;

        *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
                htons(dial->port);
        fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0)
                return negative_errno();

        /* The kubelet sets SO_LINGER to a second, under which close() blocks even on a non-blocking socket.
         * This too ends with a FIN and gives the peer a second, but the kernel does the waiting. */
        (void) setsockopt(fd, IPPROTO_TCP, TCP_LINGER2, &(int){ 1 }, sizeof(int));
        (void) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));

        if (connect(fd, &address->any, sizeof(*address)) < 0 && errno != EINPROGRESS)
                return negative_errno();
        r = sd_event_add_io(dial->resolver->event, &dial->attempts[index], fd, EPOLLOUT, on_writable, dial);
        if (r < 0)
                return r;

        fd = -EBADF;
        return sd_event_source_set_io_fd_own(dial->attempts[index], true);
}

static void on_timer(void *userdata) {
        Dial *dial = userdata;
        const Addresses *found = &dial->query.found;

        if (found->count == 0 && dial->code == 0)
                dial->code = error_set(&dial->error, found->error == EAI_MEMORY ? -ENOMEM : -ENXIO,
                                       "dial tcp: lookup %s: %s", dial->host,
                                       found->error == EAI_NONAME || found->error == EAI_NODATA
                                               ? "no such host"
                                               : gai_strerror(found->error));

        if (dial->n_failed == found->count)
                finish(dial, dial->code);
        else if (dial->n_tried < found->count) {
                size_t index = dial->n_tried++;
                int r = attempt(dial, index);

                if (r < 0)
                        fail_attempt(dial, index, r);
                else if (dial->n_tried < found->count)
                        timer_set_after(&dial->timer, FALLBACK_DELAY_USEC);
        }
}

void dial_start(Dial *dial, const char *host, uint16_t port, DialHandler handler) {
        int r = query_start(dial->resolver, host, &dial->timer, &dial->query);

        dial->host = host;
        dial->port = port;
        dial->handler = handler;
        dial->code = r;
        if (r < 0) {
                error_format(&dial->error, r, "dial tcp: lookup %s: %m", host);
                timer_set(&dial->timer, 0);
        }
}

int dial_init(Dial *dial, Resolver *resolver, void *userdata) {
        *dial = (Dial){ .resolver = resolver, .userdata = userdata };
        return timer_init(&dial->timer, resolver->event, on_timer, dial);
}

void dial_done(Dial *dial) {
        query_cancel(&dial->query);
        close_attempts(dial);
        timer_done(&dial->timer);
}
