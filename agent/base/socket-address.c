/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/socket-address.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"

int socket_address_parse(const char *text, int port, SocketAddress *ret) {
        *ret = (SocketAddress){ .v6 = { .sin6_family = AF_INET6, .sin6_port = htons((uint16_t) port) } };
        if (inet_pton(AF_INET6, text, &ret->v6.sin6_addr) == 1)
                return 0;

        ret->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons((uint16_t) port) };
        return inet_pton(AF_INET, text, &ret->v4.sin_addr) == 1 ? 0 : -EINVAL;
}

int socket_listen_private(const char *path) {
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        struct sockaddr_un address = { .sun_family = AF_UNIX };

        if (TEXT_FORMAT(address.sun_path, "%s", path) < 0)
                return -ENAMETOOLONG;
        /* The file takes its mode from the socket. */
        if (fd < 0 || fchmod(fd, 0600) < 0 ||
            bind(fd, (const struct sockaddr *) &address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
                return negative_errno();
        return TAKE_FD(fd);
}
