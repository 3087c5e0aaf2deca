/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/resolver.h"

#include <netdb.h>

#include "base/text.h"
#include "base/work.h"

/* One call of getaddrinfo(). Its Work owns it. */
typedef struct Lookup {
        Work *work;
        LIST_ENTRY(Lookup) running;
        LIST_HEAD(, Query) queries;
        Addresses found; /* the helper thread uses only this and the host */
        char host[];
} Lookup;

static int look_up(void *userdata, Error *error) {
        Lookup *lookup = userdata;
        Addresses *found = &lookup->found;
        struct addrinfo *list;

        found->error =
                getaddrinfo(lookup->host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list);
        if (found->error != 0)
                return 0;
        for (const struct addrinfo *a = list; a && found->count < ADDRESSES_MAX; a = a->ai_next)
                memcpy(&found->items[found->count++], a->ai_addr, MIN(a->ai_addrlen, sizeof(SocketAddress)));
        freeaddrinfo(list);
        return 0;
}

static void on_looked_up(void *userdata, int result, const Error *error) {
        Lookup *lookup = userdata;
        Query *query;

        while ((query = LIST_FIRST(&lookup->queries))) {
                LIST_REMOVE(query, waiting);
                query->found = lookup->found;
                timer_set(TAKE_PTR(query->wake), 0);
        }
        LIST_REMOVE(lookup, running);
}

int query_start(Resolver *resolver, const char *host, Timer *wake, Query *query) {
        Lookup *lookup;
        int r;

        *query = (Query){};
        if (socket_address_parse(host, 0, &query->found.items[0]) >= 0) {
                query->found.count = 1;
                timer_set(wake, 0);
                return 0;
        }

        LIST_FOREACH(lookup, &resolver->lookups, running)
                if (streq(lookup->host, host))
                        break;
        if (!lookup) {
                lookup = calloc(1, sizeof(Lookup) + strlen(host) + 1);
                if (!lookup)
                        return -ENOMEM;
                memcpy(lookup->host, host, strlen(host) + 1);
                r = work_start_abandonable(resolver->event, look_up, on_looked_up, lookup, &lookup->work);
                if (r < 0)
                        return r;
                LIST_INSERT_HEAD(&resolver->lookups, lookup, running);
        }
        query->wake = wake;
        LIST_INSERT_HEAD(&lookup->queries, query, waiting);
        return 0;
}

void query_cancel(Query *query) {
        if (TAKE_PTR(query->wake))
                LIST_REMOVE(query, waiting);
}

void resolver_done(Resolver *resolver) {
        for (Lookup *lookup = TAKE_PTR(LIST_FIRST(&resolver->lookups)), *next; lookup; lookup = next) {
                next = LIST_NEXT(lookup, running);
                work_free(lookup->work);
        }
}
