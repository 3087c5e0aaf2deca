/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks up host names on helper threads that nothing waits for, since getaddrinfo() cannot be interrupted.
 * Queries for the same name share a thread, so a silent DNS server costs one thread for each name. */
#pragma once

#include "base/socket-address.h"
#include "base/timer.h"

#define ADDRESSES_MAX 8U

typedef struct Addresses {
        SocketAddress items[ADDRESSES_MAX];
        size_t count;
        int error; /* getaddrinfo()'s code, if count is 0 */
} Addresses;

/* To initialise a Resolver, zero it and set its event loop. */
typedef struct Resolver {
        sd_event *event;
        LIST_HEAD(, Lookup) lookups;
} Resolver;

/* All queries must have ended or been cancelled. */
void resolver_done(Resolver *resolver);

typedef struct Query {
        Addresses found;
        Timer *wake; /* NULL unless the query is waiting */
        LIST_ENTRY(Query) waiting;
} Query;

/* Sets the wake timer to 0 once query->found is filled in. An IP address needs no thread. */
int query_start(Resolver *resolver, const char *host, Timer *wake, Query *query);
/* Also accepts a zeroed Query, or one that has ended. */
void query_cancel(Query *query);
