/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Addresses for the socket calls. */
#pragma once

#include <netinet/in.h>

#include "base/macro.h"

typedef union SocketAddress {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
} SocketAddress;

/* -EINVAL unless the text is an IP address. */
int socket_address_parse(const char *text, int port, SocketAddress *ret);

/* Returns a non-blocking Unix socket that listens at path, and that only its owner may use. */
int socket_listen_private(const char *path);
