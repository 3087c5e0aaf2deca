/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's address: the one on the interface of the default route, kept current by netlink. */
#pragma once

#include <systemd/sd-event.h>

typedef struct NodeAddress NodeAddress;

int node_address_new(sd_event *event, NodeAddress **ret);
NodeAddress *node_address_free(NodeAddress *address);

/* NULL while the node has none. */
const char *node_address_get(const NodeAddress *address);
