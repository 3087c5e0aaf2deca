/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The routes that close and open a node without a cluster. They are the only ones that change anything. */
#pragma once

#include "pod/manager.h"
#include "server/http.h"

bool is_cordon_route(const char *path);
int reply_cordon_route(HttpRequest *request, PodManager *manager, const char *method, const char *path);
