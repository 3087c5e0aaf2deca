/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes that list objects of one kind. */
#pragma once

#include "http/server.h"
#include "server/context.h"

bool is_list_route(const char *path);
int reply_list(HttpRequest *request, const ServerContext *server, const char *path);

/* An array of v1 Pods. */
json_t *list_pods(const NodeView *view);
