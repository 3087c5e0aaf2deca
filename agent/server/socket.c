/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/socket.h"

#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/log.h"

int control_socket_listen(sd_event *event, const char *path, HttpHandler handler, void *userdata,
                          HttpServer **ret) {
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        struct sockaddr_un address = { .sun_family = AF_UNIX };

        (void) TEXT_FORMAT(address.sun_path, "%s", path);
        (void) unlink(path);

        /* Nobody can connect before listen(), by when the mode is right. */
        if (fd < 0 || bind(fd, (const struct sockaddr *) &address, sizeof(address)) < 0 ||
            chmod(path, 0600) < 0 || listen(fd, SOMAXCONN) < 0)
                return negative_errno();
        return http_server_new(event, TAKE_FD(fd), &(HttpSettings){ handler, userdata }, ret);
}

HttpServer *control_socket_close(HttpServer *server, const char *path) {
        if (server)
                (void) unlink(path);
        return http_server_free(server);
}

void control_socket_grant(const char *path, const char *group) {
        const struct group *entry = group ? getgrnam(group) : NULL;

        if (group && !entry)
                log_info("There is no group \"%s\", so only root may use the control socket.", group);

        if (chmod(path, 0600) < 0 || chown(path, 0, entry ? entry->gr_gid : 0) < 0 ||
            (entry && chmod(path, 0660) < 0))
                log_warning_errno(errno, "Cannot set who may use %s: %m", path);
}
