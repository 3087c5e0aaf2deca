/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stops the pods in order of priority before the node shuts down. */
#pragma once

#include "manager/manager.h"

typedef struct NodeShutdown NodeShutdown;

/* Does nothing until it is configured. The manager must outlive the result. NULL when out of memory. */
NodeShutdown *node_shutdown_new(PodManager *manager);
NodeShutdown *node_shutdown_free(NodeShutdown *shutdown);

/* Applies the node's configuration. A shutdown that has begun keeps the stages that it began with. */
int node_shutdown_configure(NodeShutdown *shutdown);
