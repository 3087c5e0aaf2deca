/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's control routes. */
#pragma once

#include "server/reports.h"
#include "server/socket.h"

/* An HttpHandler, whose userdata is a ServerContext. */
int control_route(HttpRequest *request, const char *method, const char *path, void *userdata);
