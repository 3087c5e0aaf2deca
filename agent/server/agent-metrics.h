/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /metrics: the agent's own figures, under the kubelet's names where it has them. */
#pragma once

#include "metrics/exposition.h"
#include "server/reports.h"

void expose_agent(Exposition *exposition, const ServerContext *server);
