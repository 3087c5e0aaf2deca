/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves a container's log, with the kubelet's parameters. */
#pragma once

#include "http/server.h"
#include "pod-state/view.h"

/* With a NULL name, serves the first regular container's log. */
int reply_log(HttpRequest *request, const NodeView *view, const PodView *pod, const char *name);
