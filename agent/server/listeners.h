/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the kubelet API and /healthz listening where the configuration says. */
#pragma once

#include "server/reports.h"

/* The view must outlive them. NULL when out of memory. */
Listeners *listeners_new(ServerContext *server);
Listeners *listeners_free(Listeners *listeners);

/* For a new configuration. Only a listener whose address has changed loses its connections. */
void listeners_configure(Listeners *listeners);

/* For the control socket. NULL if neither is wanted. */
json_t *listeners_status(Listeners *listeners);

/* Of the serving certificate; 0 if there is none. */
usec_t listeners_certificate_expiry(Listeners *listeners);
