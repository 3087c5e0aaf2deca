/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's address: the one on the interface of the default route, kept current by netlink. */
#pragma once

#include "base/timer.h"

typedef struct NodeAddress NodeAddress;

/* An address of the other IP family is taken only if the preferred one has none. on_change is called when
 * the address changes, but not for the first one found. */
int node_address_new(sd_event *event, bool prefers_v6, Callback on_change, void *userdata,
                     NodeAddress **ret);
NodeAddress *node_address_free(NodeAddress *address);

/* NULL while the node has none. */
const char *node_address_get(const NodeAddress *address);
