/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The control socket's routes that act on one object of a node without a cluster: a workload's rollouts, and
 * the deletion of a claim or of a controlled pod. */
#pragma once

#include "server/context.h"

bool is_object_route(const char *method, const char *path);
int reply_object_route(HttpRequest *request, const ServerContext *server, const char *method,
                       const char *path);
