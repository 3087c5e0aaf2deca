/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a TCP connection without blocking, trying each of the host's addresses in turn. The caller enforces
 * any deadline. */
#pragma once

#include "base/error.h"
#include "probe/resolver.h"

typedef struct Dial Dial;

/* Called from the event loop, after the owner's handle was cleared. fd is a non-blocking socket that the
 * handler takes over, or else a negative errno, with a message worded like that of Go's dialer. */
typedef void (*DialHandler)(void *userdata, int fd, const char *message);

/* Fails only for lack of memory. The host must outlive the dial, and *handle stay where it is. */
int dial_start(Resolver *resolver, const char *host, uint16_t port, DialHandler handler, void *userdata,
               Dial **handle);
/* The handler is not called. Takes NULL. */
Dial *dial_cancel(Dial *dial);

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
