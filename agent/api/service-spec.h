/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The spec of a Service in a file, for a node without a cluster. service.h has the little that a node needs
 * of a cluster's Services. */
#pragma once

#include "api/metadata.h"

#define NODE_PORT_FIRST 30000
#define NODE_PORT_LAST 32767

typedef enum Protocol {
        PROTOCOL_TCP,
        PROTOCOL_UDP,
        PROTOCOL_SCTP,
} Protocol;
extern const char *const protocol_names[];

typedef enum ServiceType {
        SERVICE_CLUSTER_IP,
        SERVICE_NODE_PORT,
        SERVICE_LOAD_BALANCER,
        SERVICE_EXTERNAL_NAME,
} ServiceType;
extern const char *const service_type_names[];

typedef struct ServicePortSpec {
        const char *name;
        Protocol protocol;
        int64_t port, node_port; /* the second is 0 if it is not written */
        int64_t target_port;     /* 0 if target_name is set */
        const char *target_name;
} ServicePortSpec;

typedef struct ServiceSpec {
        ServiceType type;
        StringMap selector; /* an empty one selects no pod */
        ARRAY(ServicePortSpec) ports;
        const char *cluster_ip; /* NULL to have one allocated */
        bool has_session_affinity, publishes_not_ready;
        OptionalBool allocates_node_ports; /* allocateLoadBalancerNodePorts */
        StringList source_ranges;          /* loadBalancerSourceRanges */
} ServiceSpec;

extern const Field service_spec_fields[];

/* Fills in defaults, and applies the API server's rules. */
void service_spec_finish(ServiceSpec *spec, const Metadata *metadata, Problems *problems);

static inline bool service_is_headless(const ServiceSpec *spec) {
        return streq(spec->cluster_ip, "None");
}

static inline bool service_has_cluster_ip(const ServiceSpec *spec) {
        return spec->type != SERVICE_EXTERNAL_NAME && !service_is_headless(spec);
}

/* A range of IPv4 addresses. */
typedef struct Cidr {
        uint32_t first; /* in host byte order */
        unsigned prefix_length;
} Cidr;

/* Parses "10.96.0.0/16". -EINVAL for anything else. */
int cidr_parse(const char *text, Cidr *ret);
bool cidr_contains(const Cidr *cidr, const char *address);
FieldPath cidr_format(const Cidr *cidr);

typedef struct Ipv4Text {
        char text[16];
} Ipv4Text;
Ipv4Text ipv4_format(uint32_t address);
