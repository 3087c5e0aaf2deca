/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides whether a request to the kubelet API may be served. It goes by a client certificate or a
 * TokenReview, and then by a SubjectAccessReview. */
#pragma once

#include "http/server.h"
#include "kube-client/client.h"

typedef struct Access Access;

/* api is NULL without a cluster. The handler gets the requests that are allowed. NULL when out of memory. */
Access *access_new(sd_event *event, ApiClient *api, const char *node_name, HttpHandler handler,
                   void *userdata);
/* Its servers must have been freed. */
Access *access_free(Access *access);

/* Forgets all earlier answers. The configuration must last until the next call. */
void access_configure(Access *access, const ServerConfig *config);

/* An HttpHandler, whose userdata is the Access. */
int access_check(HttpRequest *request, const char *method, const char *path, void *userdata);
