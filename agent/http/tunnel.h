/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A connection that has switched protocols, whose bytes are passed on unread. */
#pragma once

#include "http/server.h"

typedef struct HttpHeader {
        const char *name, *value;
} HttpHeader;
typedef ARRAY(HttpHeader) HttpHeaders;

/* Answers with 101 Switching Protocols, and then passes bytes between the client and fd. Takes over fd. */
int http_reply_tunnel(HttpRequest *request, const HttpHeaders *headers, int fd);
