/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/socket-address.h"

#include <arpa/inet.h>

int socket_address_parse(const char *text, int port, SocketAddress *ret) {
        *ret = (SocketAddress){ .v6 = { .sin6_family = AF_INET6, .sin6_port = htons((uint16_t) port) } };
        if (inet_pton(AF_INET6, text, &ret->v6.sin6_addr) == 1)
                return 0;

        ret->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons((uint16_t) port) };
        return inet_pton(AF_INET, text, &ret->v4.sin_addr) == 1 ? 0 : -EINVAL;
}
