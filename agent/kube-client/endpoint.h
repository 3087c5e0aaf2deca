/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the API server is, and which proxy leads there. No error quotes a URL, which may hold a password. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct Endpoint {
        bool tls;
        const char *server;    /* the URL, without a last slash */
        const char *host;      /* an IPv6 address has no brackets */
        const char *authority; /* "HOST:PORT", to connect to */
        const char *base;      /* the URL again, with the name that the certificate must have as its host */
} Endpoint;

typedef struct Proxy {
        const char *url; /* without the user and password; NULL for no proxy */
        const char *user, *password;
} Proxy;

/* Each of these loads libcurl or needs it loaded by endpoint_parse(). After each, the caller must check
 * arena->exhausted. */
int endpoint_parse(Arena *arena, const char *url, Endpoint *ret, Error *error);
int endpoint_set_tls_name(Arena *arena, Endpoint *endpoint, const char *name, Error *error);
int proxy_parse(Arena *arena, const char *url, Proxy *ret, Error *error);

/* Whether the host is on loopback or in the list, which has NO_PROXY's syntax and may be NULL. libcurl
 * cannot decide this, since it would go by tls-server-name instead of the real host. */
bool proxy_is_bypassed(const Endpoint *endpoint, const char *list);
