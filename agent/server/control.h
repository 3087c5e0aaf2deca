/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The control socket. Its file mode is the access control: root, and the members of one group. */
#pragma once

#include "server/http.h"
#include "server/reports.h"

/* The view must outlive the server. Only root may connect until control_grant() says otherwise. */
int control_listen(sd_event *event, NodeView *view, HttpServer **ret);

HttpServer *control_close(HttpServer *server);

/* If there is no such group, only root may connect. */
void control_grant(const char *group);
