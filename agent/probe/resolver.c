/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/resolver.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/text.h"

#define LOOKUPS_MAX 256

typedef struct Lookup {
        atomic_int owners; /* the loop and the thread */
        char *host;
        int finished_fd;

        Addresses found; /* the thread's until it has finished */
        atomic_bool finished;

        /* The loop's alone. */
        sd_event_source *source;
        LIST_ENTRY(Lookup) running;
        LIST_HEAD(, Query) queries;
} Lookup;

static void lookup_unref(Lookup *lookup) {
        if (atomic_fetch_sub(&lookup->owners, 1) > 1)
                return;

        safe_close(lookup->finished_fd);
        free(lookup->host);
        free(lookup);
}

static void lookup_abandon(Lookup *lookup) {
        LIST_REMOVE(lookup, running);
        sd_event_source_disable_unref(lookup->source);
        lookup_unref(lookup);
}

static void *run(void *userdata) {
        Lookup *lookup = userdata;
        Addresses *found = &lookup->found;
        struct addrinfo *list;

        found->error =
                getaddrinfo(lookup->host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list);
        if (found->error == 0) {
                for (const struct addrinfo *a = list; a && found->count < ELEMENTSOF(found->items);
                     a = a->ai_next)
                        memcpy(&found->items[found->count++], a->ai_addr,
                               MIN(a->ai_addrlen, sizeof(SocketAddress)));
                freeaddrinfo(list);
        }

        atomic_store(&lookup->finished, true);
        (void) eventfd_write(lookup->finished_fd, 1);
        lookup_unref(lookup);
        return NULL;
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Lookup *lookup = userdata;
        Query *query;

        if (!atomic_load(&lookup->finished))
                return 0;

        while ((query = LIST_FIRST(&lookup->queries))) {
                LIST_REMOVE(query, waiting);
                query->found = lookup->found;
                timer_set(TAKE_PTR(query->wake), 0);
        }
        lookup_abandon(lookup);
        return 0;
}

static int lookup_launch(Lookup *lookup, sd_event *event) {
        pthread_t thread;
        int r;

        if (!lookup->host)
                return -ENOMEM;
        lookup->finished_fd = eventfd(0, EFD_CLOEXEC);
        if (lookup->finished_fd < 0)
                return negative_errno();
        r = sd_event_add_io(event, &lookup->source, lookup->finished_fd, EPOLLIN, on_finished, lookup);
        if (r < 0)
                return r;

        atomic_store(&lookup->owners, 2);
        r = pthread_create(&thread, NULL, run, lookup);
        if (r != 0) {
                atomic_store(&lookup->owners, 1);
                return -r;
        }
        (void) pthread_detach(thread);
        return 0;
}

static int lookup_acquire(Resolver *resolver, const char *host, Lookup **ret) {
        size_t count = 0;
        Lookup *lookup;
        int r;

        for (lookup = LIST_FIRST(&resolver->lookups); lookup; lookup = LIST_NEXT(lookup, running), count++)
                if (streq(lookup->host, host)) {
                        *ret = lookup;
                        return 0;
                }
        if (count >= LOOKUPS_MAX)
                return -EAGAIN;

        lookup = malloc(sizeof(Lookup));
        if (!lookup)
                return -ENOMEM;
        *lookup = (Lookup){ .owners = 1, .host = strdup(host), .finished_fd = -EBADF };
        LIST_INSERT_HEAD(&resolver->lookups, lookup, running);

        r = lookup_launch(lookup, resolver->event);
        if (r < 0) {
                lookup_abandon(lookup);
                return r;
        }
        *ret = lookup;
        return 0;
}

static bool parse_address(const char *text, SocketAddress *address) {
        if (inet_pton(AF_INET, text, &address->v4.sin_addr) > 0)
                address->any.sa_family = AF_INET;
        else if (inet_pton(AF_INET6, text, &address->v6.sin6_addr) > 0)
                address->any.sa_family = AF_INET6;
        return address->any.sa_family != AF_UNSPEC;
}

int query_start(Resolver *resolver, const char *host, Timer *wake, Query *query) {
        Lookup *lookup;
        int r;

        memset(query, 0, sizeof(*query));
        if (parse_address(host, &query->found.items[0])) {
                query->found.count = 1;
                timer_set(wake, 0);
                return 0;
        }

        r = lookup_acquire(resolver, host, &lookup);
        if (r < 0)
                return r;
        query->wake = wake;
        LIST_INSERT_HEAD(&lookup->queries, query, waiting);
        return 0;
}

void query_cancel(Query *query) {
        if (TAKE_PTR(query->wake))
                LIST_REMOVE(query, waiting);
}

void resolver_done(Resolver *resolver) {
        for (Lookup *lookup = LIST_FIRST(&resolver->lookups), *next; lookup; lookup = next) {
                next = LIST_NEXT(lookup, running);
                lookup_abandon(lookup);
        }
}
