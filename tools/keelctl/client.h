/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the daemon. On failure these have printed the cause. */
#pragma once

#include "base/json.h"
#include "keelctl/keelctl.h"

/* NULL on failure. The selector may be NULL. */
json_t *client_get(const Arguments *arguments, const char *route);
json_t *client_post(const Arguments *arguments, const char *route);
json_t *client_list(const Arguments *arguments, Kind kind, const char *selector);

/* Pauses between two looks at the daemon. False, with nothing printed, once --timeout has passed. */
bool client_keep_waiting(const Arguments *arguments, usec_t since);

/* Hands a successful answer to consume piece by piece, with no time limit. Returns the exit status. */
int client_stream(const Arguments *arguments, const char *route,
                  bool (*consume)(const char *data, size_t size));

/* Posts with these header lines, and returns the socket once the protocol has been switched; else -1. */
int client_upgrade(const Arguments *arguments, const char *route, const char *headers);

/* The route of the pod that the first operand names, with suffix added. */
char *client_pod_route(const Arguments *arguments, const char *suffix);

/* For one part of a route. */
char *client_escape(const char *text);
