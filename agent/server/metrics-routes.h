/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes for metrics, which the control socket and the kubelet API share. A route is a path without its
 * first slash. /metrics has the agent's own figures, under the kubelet's names where those exist. */
#pragma once

#include "http/server.h"
#include "server/context.h"

bool is_metrics_route(const char *route);
int reply_metrics_route(HttpRequest *request, const ServerContext *server, const char *route);
