/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes that change something: they cordon or drain the node, or remove pods whose source is gone. */
#pragma once

#include "http/server.h"
#include "server/reports.h"

bool is_node_route(const char *path);
int reply_node_route(HttpRequest *request, const ServerContext *server, const char *method,
                     const char *path);
