/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Authentication and authorization for the kubelet API. The user comes from a client certificate or a
 * TokenReview, and a SubjectAccessReview decides whether that user is allowed. */
#pragma once

#include "http/server.h"
#include "kube-client/client.h"

/* What a request needs on the Node object: the resourceAttributes of its SubjectAccessReview. */
typedef struct ResourceAttributes {
        const char *verb, *subresource;
        const char *fallback; /* a second subresource that also grants access; may be NULL */
} ResourceAttributes;

/* Unknown paths have attributes too, so that an unauthorized user cannot learn which routes exist. */
ResourceAttributes resource_attributes_for(const char *method, const char *path);

typedef struct Access Access;

/* api is NULL without a cluster. The handler gets the requests that are allowed. NULL when out of memory. */
Access *access_new(sd_event *event, ApiClient *api, const char *node_name, HttpHandler handler,
                   void *userdata);
/* Free the HttpServers that use it first. */
Access *access_free(Access *access);

/* Empties the cache of reviews. The configuration must last until the next call. */
void access_configure(Access *access, const ServerConfig *config);

/* An HttpHandler, whose userdata is the Access. */
int access_check(HttpRequest *request, const char *method, const char *path, void *userdata);
