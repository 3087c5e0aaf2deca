/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes of the control socket, which keelctl uses. */
#pragma once

#include "server/context.h"
#include "server/socket.h"

/* An HttpHandler, whose userdata is a ServerContext. */
int control_route(HttpRequest *request, const char *method, const char *path, void *userdata);
