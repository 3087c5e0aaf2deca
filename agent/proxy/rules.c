/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proxy/rules.h"

#include <inttypes.h>

#define RULE "add rule " NFT_TABLE " "
#define TO_THIS_NODE "fib daddr type local ip daddr != 127.0.0.0/8 "

/* The set of chains never changes, so an update only swaps rules, and no packet passes between two versions.
 * The priorities are the numbers of raw, dstnat, filter and srcnat, whose names older nft takes in only some
 * hooks. */
#define BASE_CHAIN(name, type, hook, priority) \
        "add chain " NFT_TABLE " " name " { type " type " hook " hook " priority " #priority "; }\n"

static const char *const chains[] = {
        "add chain " NFT_TABLE " zones\n",
        "add chain " NFT_TABLE " cluster-ips\n",
        "add chain " NFT_TABLE " node-ports\n",
        "add chain " NFT_TABLE " no-endpoints\n",
        BASE_CHAIN("raw-prerouting", "filter", "prerouting", -300),
        BASE_CHAIN("raw-output", "filter", "output", -300),
        BASE_CHAIN("nat-prerouting", "nat", "prerouting", -100),
        BASE_CHAIN("nat-output", "nat", "output", -100),
        BASE_CHAIN("nat-postrouting", "nat", "postrouting", 100),
        BASE_CHAIN("filter-forward", "filter", "forward", 0),
        BASE_CHAIN("filter-output", "filter", "output", 0),
        RULE "raw-prerouting meta l4proto udp jump zones\n",
        RULE "raw-output meta l4proto udp jump zones\n",
        RULE "nat-prerouting jump cluster-ips\n",
        RULE "nat-output jump cluster-ips\n",
        RULE "nat-output " TO_THIS_NODE "jump node-ports\n",
        RULE "filter-forward ct state new jump no-endpoints\n",
        RULE "filter-output ct state new jump no-endpoints\n",
};

static const char *const protocol_words[] = { "tcp", "udp", "sctp" };

/* One port of one Service. */
typedef struct PortRules {
        FILE *stream;
        const PolicyObject *service;
        const ServicePortSpec *port;
        const AddressedPods *pods;
        uint32_t n_endpoints, endpoints_hash;
} PortRules;

/* Each rule takes its share of what the rules before it have left. */
static void add_dnat(const PortRules *rules, const char *chain, const char *match) {
        uint32_t index = 0;

        FOREACH_ITEM(pod, *rules->pods) {
                uint16_t target = service_target_port(rules->service, rules->port, pod);

                if (target == 0)
                        continue;
                (void) fprintf(rules->stream, RULE "%s %s ", chain, match);
                if (index + 1 < rules->n_endpoints && rules->service->service.has_session_affinity)
                        (void) fprintf(rules->stream, "jhash ip saddr mod %u seed 1 %u ", rules->n_endpoints,
                                       index);
                else if (index + 1 < rules->n_endpoints)
                        (void) fprintf(rules->stream, "numgen random mod %u 0 ", rules->n_endpoints - index);
                (void) fprintf(rules->stream, "dnat to %s:%u\n", pod->address.text, target);
                index++;
        }
}

/* A UDP flow has no end, so conntrack would keep sending it to a pod that is gone. Its conntrack zone
 * therefore changes with the endpoints, which makes it a new flow. Replies are looked up in the default
 * zone. */
static void add_zone(const PortRules *rules, const char *destination, int64_t port) {
        if (rules->port->protocol == PROTOCOL_UDP)
                (void) fprintf(rules->stream, RULE "zones udp dport %" PRIi64 " %sct original zone set %u\n",
                               port, destination, 1 + rules->endpoints_hash % (UINT16_MAX - 1));
}

static FieldPath port_match(const PortRules *rules, const char *addresses, int64_t port) {
        return field_path("%s%s dport %" PRIi64, addresses, protocol_words[rules->port->protocol], port);
}

static void add_node_port(const PortRules *rules, int64_t port, const StringList *sources) {
        Cidr range;

        add_zone(rules, TO_THIS_NODE, port);
        if (sources->count == 0)
                add_dnat(rules, "node-ports", port_match(rules, "", port).text);
        FOREACH_ITEM(source, *sources)
                if (cidr_parse(*source, &range) >= 0)
                        add_dnat(rules, "node-ports",
                                 port_match(rules, AT("ip saddr %s ", cidr_format(&range).text), port).text);

        /* A client outside the node keeps its address. A pod does not; see add_service(). */
        (void) fprintf(rules->stream,
                       RULE "nat-postrouting ct status dnat meta l4proto %s ct original proto-dst %" PRIi64
                            " ip saddr @pods masquerade\n",
                       protocol_words[rules->port->protocol], port);
}

/* Connections to a cluster IP get the node's address as their source. Otherwise the answer would cross the
 * bridge straight to the client, or stay in a pod that has called itself, and never be translated back. */
static void add_service(FILE *stream, const ServiceTable *table, const ServiceEntry *entry,
                        const AddressedPods *pods) {
        const ServiceSpec *spec = &entry->object->service;
        const FieldPath destination = field_path("ip daddr %s ", entry->cluster_ip.text);

        (void) fprintf(stream, RULE "nat-postrouting ct status dnat ct original ip daddr %s masquerade\n",
                       entry->cluster_ip.text);
        (void) fprintf(stream, RULE "no-endpoints %smeta l4proto tcp reject with tcp reset\n",
                       destination.text);
        (void) fprintf(stream, RULE "no-endpoints %sreject\n", destination.text);

        for (size_t i = 0; i < spec->ports.count; i++) {
                PortRules rules = { stream, entry->object, &spec->ports.items[i], pods,
                                    .endpoints_hash = FNV1A_START };

                FOREACH_ITEM(pod, *pods) {
                        uint16_t target = service_target_port(entry->object, rules.port, pod);

                        if (target == 0)
                                continue;
                        rules.n_endpoints++;
                        rules.endpoints_hash =
                                text_fnv1a(rules.endpoints_hash, AT("%s:%u", pod->address.text, target));
                }
                if (rules.n_endpoints == 0)
                        continue;

                add_zone(&rules, destination.text, rules.port->port);
                add_dnat(&rules, "cluster-ips", port_match(&rules, destination.text, rules.port->port).text);
                if (entry->node_ports[i] != 0)
                        add_node_port(&rules, entry->node_ports[i], &(StringList){});
                if (service_has_load_balancer_port(table, entry, rules.port))
                        add_node_port(&rules, rules.port->port, &spec->source_ranges);
        }
}

static bool has_type(const ServiceTable *table, ServiceType type) {
        FOREACH_ITEM(entry, *table)
                if (entry->object->service.type == type && !isempty(entry->cluster_ip.text))
                        return true;
        return false;
}

char *service_rules_text(const ServiceTable *table, const AddressedPods *pods) {
        bool has_load_balancers = has_type(table, SERVICE_LOAD_BALANCER);
        bool has_node_ports = has_load_balancers || has_type(table, SERVICE_NODE_PORT);
        char *buffer = NULL;
        FILE *stream;
        size_t size;

        if (!has_node_ports && !has_type(table, SERVICE_CLUSTER_IP))
                return strdup("");
        stream = open_memstream(&buffer, &size);
        if (!stream)
                return NULL;

        for (size_t i = 0; i < ELEMENTSOF(chains); i++)
                (void) fputs(chains[i], stream);
        /* A program on the node keeps its port, so a LoadBalancer on port 22 locks nobody out. */
        if (has_load_balancers)
                (void) fputs(RULE "nat-prerouting socket transparent 0 accept\n", stream);
        (void) fputs(RULE "nat-prerouting " TO_THIS_NODE "jump node-ports\n", stream);

        (void) fputs("add set " NFT_TABLE " pods { type ipv4_addr; }\nflush set " NFT_TABLE " pods\n",
                     stream);
        FOREACH_ITEM(pod, *pods)
                if (has_node_ports && !pod->spec->host_network)
                        (void) fprintf(stream, "add element " NFT_TABLE " pods { %s }\n", pod->address.text);

        FOREACH_ITEM(entry, *table)
                if (!isempty(entry->cluster_ip.text))
                        add_service(stream, table, entry, pods);
        return text_stream_finish(stream, &buffer);
}
