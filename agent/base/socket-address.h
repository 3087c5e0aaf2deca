/* SPDX-License-Identifier: GPL-2.0-or-later */
/* IP addresses for the socket calls. */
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
