/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes of the kubelet API, as docs/reference/kubelet-api.md describes them. */
#pragma once

#include "http/server.h"

/* HttpHandlers, whose userdata is a ServerContext. The first is only for requests that were allowed. */
int kubelet_route(HttpRequest *request, const char *method, const char *path, void *userdata);
int healthz_route(HttpRequest *request, const char *method, const char *path, void *userdata);
