/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes for metrics, which the control socket and the kubelet API share. A route has no slash in front.
 */
#pragma once

#include "http/server.h"
#include "server/reports.h"

bool is_metrics_route(const char *route);
int reply_metrics_route(HttpRequest *request, const ServerContext *server, const char *route);
