/* SPDX-License-Identifier: GPL-2.0-or-later */
/* exec, attach and port forwarding. The runtime's streaming server speaks SPDY and WebSocket, so keelet only
 * connects the client to it. */
#pragma once

#include "http/server.h"
#include "pod-state/view.h"

typedef enum SessionKind {
        SESSION_EXEC,
        SESSION_ATTACH,
        SESSION_PORT_FORWARD,
} SessionKind;

/* The request has the kubelet's query parameters. A NULL name stands for the first regular container. */
int reply_session(HttpRequest *request, SessionKind kind, const NodeView *view, const PodView *pod,
                  const char *name);
