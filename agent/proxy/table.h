/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Services of a node without a cluster, each with the address and the node ports that it was given. No
 * I/O. */
#pragma once

#include "admission/local-policy.h"

typedef struct ServiceEntry {
        PolicyObject *object;
        usec_t created;       /* realtime */
        Ipv4Text cluster_ip;  /* empty if the Service has none */
        uint16_t *node_ports; /* parallel to the spec's ports; 0 for none */
        char *problem;        /* what the Service asks for and cannot have; else NULL */
} ServiceEntry;

/* Oldest first. A zeroed table is empty. */
typedef ARRAY(ServiceEntry) ServiceTable;

void service_table_done(ServiceTable *table);

/* Makes the table hold the policy's Services. Each keeps its address and its ports, unless it now asks for
 * others. */
int service_table_update(ServiceTable *table, const LocalPolicy *policy, const Cidr *range, usec_t now);

/* Whether a LoadBalancer's port is open on the node. Of two Services with the same port, the older one has
 * it. */
bool service_has_load_balancer_port(const ServiceTable *table, const ServiceEntry *entry,
                                    const ServicePortSpec *port);

/* The Service as an API server would show it. The node's address may be NULL. */
json_t *service_entry_to_json(const ServiceTable *table, const ServiceEntry *entry, const char *node_ip);

/* The stored form, which is an array. Parsing leaves out the entries that are damaged. */
json_t *service_table_format(const ServiceTable *table);
int service_table_parse(const json_t *json, ServiceTable *ret);
