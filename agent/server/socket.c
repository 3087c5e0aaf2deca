/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/socket.h"

#include <grp.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/socket-address.h"

int control_socket_listen(sd_event *event, const char *path, HttpHandler handler, void *userdata,
                          HttpServer **ret) {
        int fd, r;

        (void) unlink(path);
        fd = socket_listen_private(path);
        r = fd < 0 ? fd : http_server_new(event, fd, &(HttpSettings){ handler, userdata }, ret);
        return r < 0 ? log_error_errno(r, "Cannot listen on %s: %m", path) : 0;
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
