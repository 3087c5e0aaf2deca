/* SPDX-License-Identifier: GPL-2.0-or-later */
/* exec, attach and port forwarding. The runtime speaks SPDY and WebSocket itself, so keelet only joins the
 * client to it. */
#pragma once

#include "http/server.h"
#include "pod-state/view.h"

typedef enum SessionKind {
        SESSION_EXEC,
        SESSION_ATTACH,
        SESSION_PORT_FORWARD,
} SessionKind;

/* Takes the kubelet's parameters. The container's name may be NULL. */
int reply_session(HttpRequest *request, SessionKind kind, const NodeView *view, const PodView *pod,
                  const char *name);
