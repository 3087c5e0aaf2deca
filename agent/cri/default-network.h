/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CNI configuration that keelet gives a node with no cluster and no pod network: a bridge with NAT.
 * These functions do a little file work, and need a runtime that is ready. */
#pragma once

#include "base/error.h"
#include "cri/runtime.h"

/* Returns 0 if the node has a configuration or the runtime makes its own. Fails if the plugins
 * are missing. */
int default_network_is_needed(const Runtime *runtime, Error *error);

/* Writes the configuration if it is needed, and returns likewise. The node's address may be NULL. */
int default_network_install(const Runtime *runtime, const char *node_ip, Error *error);

/* For a node that has joined a cluster, whose pods must wait for the cluster's own network. */
void default_network_remove(const Runtime *runtime);
