/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The control socket's list of the runtime's images. */
#pragma once

#include "http/server.h"
#include "pod-state/view.h"

int reply_images(HttpRequest *request, const NodeView *view);
