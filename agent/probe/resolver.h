/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks up host names on threads that nothing ever waits for, since getaddrinfo() cannot be interrupted.
 * Those who want the same name share a thread, so a silent DNS server costs one for each name. */
#pragma once

#include <netinet/in.h>
#include <sys/queue.h>

#include "base/socket-address.h"
#include "base/timer.h"

typedef struct Addresses {
        SocketAddress items[8];
        size_t count;
        int error; /* of getaddrinfo(), if there are none */
} Addresses;

/* Zeroed but for its loop, it is ready. */
typedef struct Resolver {
        sd_event *event;
        LIST_HEAD(, Lookup) lookups;
} Resolver;

/* All queries must have ended or been cancelled. */
void resolver_done(Resolver *resolver);

typedef struct Query {
        Addresses found;
        Timer *wake; /* NULL unless it is waiting */
        LIST_ENTRY(Query) waiting;
} Query;

/* Sets the wake timer to 0 once query->found is filled in. An IP address needs no thread. */
int query_start(Resolver *resolver, const char *host, Timer *wake, Query *query);
/* Takes a zeroed Query, or one that has ended. */
void query_cancel(Query *query);
