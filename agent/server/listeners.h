/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the kubelet API, /healthz and the read-only port listening where the configuration says. */
#pragma once

#include "http/server.h"
#include "kube-client/client.h"
#include "node/node.h"

typedef struct Listeners Listeners;

/* on_api gets the requests to the kubelet API that access.h allows. api is NULL without a cluster. The
 * arguments must outlive the listeners. NULL when out of memory. */
Listeners *listeners_new(const Node *node, ApiClient *api, HttpHandler on_api, HttpHandler on_healthz,
                         void *userdata);
Listeners *listeners_free(Listeners *listeners);

/* Applies the node's configuration. Only a listener whose address has changed loses its connections. */
void listeners_configure(Listeners *listeners);

/* The "server" member of the control socket's status. NULL if all listeners are turned off. */
json_t *listeners_status(Listeners *listeners);

/* When the serving certificate expires; 0 if there is none. */
usec_t listeners_certificate_expiry(Listeners *listeners);
