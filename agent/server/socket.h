/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A control socket. Its file mode is the access control: root, and the members of one group. */
#pragma once

#include "http/server.h"

/* Only root may connect until control_socket_grant() says otherwise. Logs a failure. */
int control_socket_listen(sd_event *event, const char *path, HttpHandler handler, void *userdata,
                          HttpServer **ret);

HttpServer *control_socket_close(HttpServer *server, const char *path);

/* If there is no such group, only root may connect. */
void control_socket_grant(const char *path, const char *group);
