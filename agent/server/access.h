/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Authentication and authorization for the kubelet API. The user comes from a client certificate or a
 * TokenReview, and a SubjectAccessReview decides whether that user is allowed. */
#pragma once

#include "http/server.h"
#include "kube-client/client.h"
#include "node/node.h"
#include "server/review-cache.h"

/* What a request needs on the Node object: the resourceAttributes of its SubjectAccessReview. */
typedef struct ResourceAttributes {
        const char *verb, *subresource;
        const char *fallback; /* a second subresource that also grants access; may be NULL */
} ResourceAttributes;

/* Unknown paths have attributes too, so that an unauthorized user cannot learn which routes exist. */
ResourceAttributes resource_attributes_for(const char *method, const char *path);

#define RATE_BUCKETS 64U

/* The owner sets the first four members and zeroes the rest. It must outlive the HttpServers that use it. */
typedef struct Access {
        const Node *node;
        ApiClient *api;      /* NULL without a cluster */
        HttpHandler handler; /* gets the requests that are allowed */
        void *userdata;
        ReviewCache cache; /* the owner empties it when the configuration changes, and at the end */
        usec_t bucket_used_until[RATE_BUCKETS];
} Access;

/* An HttpHandler, whose userdata is the Access. */
int access_check(HttpRequest *request, const char *method, const char *path, void *userdata);
