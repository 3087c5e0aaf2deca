/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Graceful node shutdown: delays a shutdown with a logind inhibitor lock, and stops the pods in stages,
 * lowest priority first. */
#pragma once

#include "manager/manager.h"

typedef struct NodeShutdown NodeShutdown;

/* Does nothing until it is configured. The manager must outlive the result. NULL when out of memory. */
NodeShutdown *node_shutdown_new(PodManager *manager);
NodeShutdown *node_shutdown_free(NodeShutdown *shutdown);

/* Applies the node's configuration. A shutdown that has begun keeps the stages that it began with. */
int node_shutdown_configure(NodeShutdown *shutdown);
