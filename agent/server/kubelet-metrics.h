/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics of the agent's operations, under the names and labels that dashboards for the
 * kubelet query. */
#pragma once

#include "metrics/exposition.h"
#include "server/context.h"

/* For /metrics: calls to the runtime and the API server, pods' steps, cgroups and volumes. */
void expose_operations(Exposition *out, const ServerContext *server);

/* For /metrics/probes and /metrics/slis. */
void expose_probes(Exposition *out, const ServerContext *server);
void expose_health_checks(Exposition *out, const ServerContext *server);
