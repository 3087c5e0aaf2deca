/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/dial.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/text.h"

/* How long to wait for one address before also trying the next. Go's dialer waits as long for IPv6. */
#define FALLBACK_DELAY_USEC (300 * USEC_PER_MSEC)

struct Dial {
        sd_event *event;
        const char *host;
        uint16_t port;
        DialHandler handler;
        void *userdata;
        Dial **handle;

        Query query;
        Timer timer;                                                        /* starts the next attempt */
        sd_event_source *attempts[ELEMENTSOF(((Addresses *) NULL)->items)]; /* each owns its socket */
        size_t n_tried, n_failed;

        int code; /* of the first failure */
        Error error;
};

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

Dial *dial_cancel(Dial *dial) {
        if (!dial)
                return NULL;

        query_cancel(&dial->query);
        timer_done(&dial->timer);
        for (size_t i = 0; i < dial->n_tried; i++)
                sd_event_source_disable_unref(dial->attempts[i]);
        free(dial);
        return NULL;
}

static void finish(Dial *dial, int fd) {
        DialHandler handler = dial->handler;
        void *userdata = dial->userdata;
        Error error = dial->error;

        *dial->handle = NULL;
        dial_cancel(dial);
        handler(userdata, fd, error.message);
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
        r = sd_event_add_io(dial->event, &dial->attempts[index], fd, EPOLLOUT, on_writable, dial);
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

int dial_start(Resolver *resolver, const char *host, uint16_t port, DialHandler handler, void *userdata,
               Dial **handle) {
        Dial *dial = malloc(sizeof(Dial));
        int r;

        if (!dial)
                return -ENOMEM;
        *dial = (Dial){
                .event = resolver->event,
                .host = host,
                .port = port,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
        };
        if (timer_init(&dial->timer, dial->event, on_timer, dial) < 0) {
                dial_cancel(dial);
                return -ENOMEM;
        }

        r = query_start(resolver, host, &dial->timer, &dial->query);
        if (r < 0) {
                dial->code = error_set(&dial->error, r, "dial tcp: lookup %s: %m", host);
                timer_set(&dial->timer, 0);
        }
        *handle = dial;
        return 0;
}
