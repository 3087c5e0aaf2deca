/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Requests to the daemon's control socket. On failure these functions have printed the cause. */
#pragma once

#include "keelctl/keelctl.h"
#include "keelctl/output.h"
#include "keelet/control.h"

/* NULL on failure. The selector may be NULL. */
json_t *client_get(const Arguments *arguments, const char *route);
json_t *client_post(const Arguments *arguments, const char *route);
json_t *client_delete(const Arguments *arguments, const char *route);
json_t *client_list(const Arguments *arguments, Kind kind, const char *selector);

/* Gets a route and prints the answer: as it is with "-o json", and otherwise through print. Returns the exit
 * status. */
int client_show(const Arguments *arguments, const char *route, void (*print)(const json_t *answer));

/* Pauses between two polls of the daemon. False, with nothing printed, once --timeout has passed. */
bool client_keep_waiting(const Arguments *arguments, usec_t since);

/* Hands a successful answer to consume piece by piece, with no time limit. Returns the exit status. */
int client_stream(const Arguments *arguments, const char *route,
                  bool (*consume)(const char *data, size_t size));

/* Posts with these header lines, and returns the socket once the protocol has been switched; else -1. */
int client_upgrade(const Arguments *arguments, const char *route, const char *headers);

/* Routes and their parts, of any length. They last until keelctl exits. */
extern Arena route_arena;
#define ROUTE_PRINTF(...) ((const char *) exit_if_null(arena_printf(&route_arena, __VA_ARGS__)))
/* URL-escapes one part of a route. */
const char *client_escape(const char *text);
/* The route of the pod that the first operand names, with suffix added. */
const char *client_pod_route(const Arguments *arguments, const char *suffix);
const char *client_object_route(Kind kind, const char *namespace, const char *name, const char *suffix);
