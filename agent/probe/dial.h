/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a TCP connection without blocking, trying each of the host's addresses in turn. The caller enforces
 * any deadline. */
#pragma once

#include "base/error.h"
#include "probe/resolver.h"

/* Called from the event loop. fd is a non-blocking socket that the handler takes over, or else a negative
 * errno, with a message worded like that of Go's dialer. */
typedef void (*DialHandler)(void *userdata, int fd, const char *message);

typedef struct Dial {
        Resolver *resolver;
        void *userdata;
        Timer timer; /* starts the next attempt */

        const char *host;
        uint16_t port;
        DialHandler handler;
        Query query;
        sd_event_source *attempts[ADDRESSES_MAX]; /* each owns its socket */
        size_t n_tried, n_failed;
        int code; /* of the first failure */
        Error error;
} Dial;

/* The Dial must not move in memory. */
int dial_init(Dial *dial, Resolver *resolver, void *userdata);
/* The handler is not called. Accepts a zeroed Dial. */
void dial_done(Dial *dial);

/* Makes one connection at a time. The host must last until the handler is called. */
void dial_start(Dial *dial, const char *host, uint16_t port, DialHandler handler);

/* Whether the node ran out of a resource, so that the failure says nothing about the peer. */
static inline bool dial_error_is_local(int error) {
        return error == -ENOMEM || error == -ENOBUFS || error == -EMFILE || error == -ENFILE ||
               error == -EAGAIN || error == -ENOSPC;
}

/* "host:port", or "[host]:port" for IPv6. */
typedef struct Authority {
        char text[272];
} Authority;
Authority authority_format(const char *host, uint16_t port);
